"""The fixed sets of values that options and results take. Light enough for `--help`."""

from enum import Enum


class _Choice(str, Enum):
    def __str__(self) -> str:
        return str(self.value)


class Verdict(_Choice):
    HEALTHY = "healthy"
    DISEASED = "diseased"
    NO_LEAF = "no_leaf"
    RETAKE = "retake"
    ERROR = "error"


class LesionKind(_Choice):
    DEAD = "dead"
    YELLOWED = "yellowed"
    PALE = "pale"
    HOLE = "hole"


class Score(_Choice):
    S_X = "s_x"
    S_Z = "s_z"


class Arch(_Choice):
    FIELD = "field"
    S3 = "S3"
    S5 = "S5"
    M3 = "M3"
    M5 = "M5"
    B3 = "B3"


class Device(_Choice):
    AUTO = "auto"
    CPU = "cpu"
    CUDA = "cuda"
    TENSORRT = "tensorrt"


class Precision(_Choice):
    INT8 = "int8"
    FLOAT = "float"
