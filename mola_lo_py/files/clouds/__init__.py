"""Point clouds in PCD and PLY files."""

from mola_lo_py.files.clouds.reading import Cloud, read_cloud
from mola_lo_py.files.clouds.writing import check_destination, write_cloud

__all__ = ["Cloud", "check_destination", "read_cloud", "write_cloud"]
