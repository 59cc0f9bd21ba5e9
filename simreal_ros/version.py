"""The package's version. A test keeps it equal to the one in package.xml."""

__version__ = "0.3.0"
