"""Resuming an interrupted run: ``simreal run --resume RUN``, or ``resume:=RUN`` for launch.

A run's bags are its only state. There is no checkpoint that a crash could leave half written, and
nothing that was stored is ever changed.

1. **Recording.** Every run publishes its rig, its starting calibration and policy, and its options
   (``restart.options_to_record``) on the ``run`` topic. No trial begins until the last one is on
   the disk, so a crash loses at most one push.
2. **Restarting** (``restart``). The launcher reads the bags, and refuses a run that is still going
   on, has finished or lacks a trial. It also refuses options that contradict the run's. It writes
   the rig, the starting calibration, the starting policy and the earlier pushes into temporary
   files, and then starts the same nodes as when the run began.
3. **Catching up** (``catch_up``). The policy, the calibrator and the recorder get the file of
   pushes as their parameter ``progress``, and rebuild their state from it before the next trial.
   The orchestrator counts the finished trials into its tally and its gate, and skips their targets.
4. **Parts.** Each restart records into a new folder within the run's: ``part_2``, ``part_3`` and so
   on. A part stores a fingerprint of all the pushes before it, so that no part can be left out or
   counted twice.

Reading a run needs step 4 too, so that step lives in the layers below: in ``pushing.records``,
``recordings`` finds the parts' bags, and ``progress`` fingerprints and joins their pushes.

Two rules follow for new code. Whatever a policy learns must follow from its pushes and their
estimates; a push carries the ``forecast`` that was made for it, so a track record needs no earlier
estimate. And a new run option is recorded and kept by default: one that belongs to the computer,
and not to the experiment, goes into ``restart._NOT_RECORDED``.
"""
