# `make docs` builds the manual into site/. A broken link, or a page that is not listed here, fails it.
site_name: simreal_ros
site_description: System identification for sim-to-real transfer
strict: true
use_directory_urls: false  # so that the site opens from the disk
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: readthedocs
  highlightjs: false  # the pages load nothing from elsewhere
  navigation_depth: 3

markdown_extensions:
  - admonition
  - pymdownx.superfences
  - toc:
      permalink: true
      slugify: !!python/object/apply:pymdownx.slugs.slugify {kwds: {case: lower}}  # as GitHub's

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_options: {returns_multiple_items: false, returns_named_value: false}
            heading_level: 3
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_source: false

nav:
  - Start: index.md
  - Guides:
      - guides/installing.md
      - guides/identifying.md
      - guides/designing.md
      - guides/recording-a-motion.md
      - guides/robots.md
      - guides/gazebo-control.md
      - guides/policies.md
      - guides/trainers.md
      - guides/recordings.md
      - guides/actuators.md
      - guides/watching.md
      - guides/trials.md
      - guides/gating.md
      - guides/clusters.md
  - The box example:
      - Running:
          - box/running.md
          - box/dashboard.md
          - box/unattended.md
          - box/pushing.md
          - box/launch.md
          - box/fleets.md
      - Learning from trials:
          - box/own-data.md
          - box/calibrating.md
          - box/direction.md
          - box/diagnosing.md
          - box/policies.md
          - box/evidence.md
          - box/regression.md
          - box/exporting.md
      - Your own bench:
          - box/hardware.md
          - box/aligning.md
          - box/own-arm.md
          - box/ros2_control.md
          - box/rigs.md
          - box/camera.md
          - box/no-marker.md
  - Methods:
      - methods/identification.md
      - methods/whole-robots.md
      - methods/predictions.md
      - methods/sequential-tests.md
      - methods/calibrator.md
      - methods/slow-pushing.md
      - figures.md
  - Reference:
      - reference.md
      - api.md
      - architecture.md
