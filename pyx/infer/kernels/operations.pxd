"""What an element-wise op does. Code tests for runs of these, so their order matters."""


cdef enum class Operation:
    ADD
    SUBTRACT
    MULTIPLY
    DIVIDE  # truncates integers
    REAL_DIVIDE
    DIVIDE_OR_ZERO
    FLOOR_DIVIDE
    TRUNCATE_DIVIDE
    FLOOR_MODULO
    TRUNCATE_MODULO
    MINIMUM
    MAXIMUM
    POWER
    SQUARED_DIFFERENCE
    BITWISE_AND
    BITWISE_OR
    BITWISE_XOR
    LEFT_SHIFT
    RIGHT_SHIFT
    # These give bools.
    LESS
    LESS_EQUAL
    GREATER
    GREATER_EQUAL
    EQUAL
    NOT_EQUAL
    # These ignore their second operand.
    NOT
    IS_NAN
    IS_INFINITE
    IS_FINITE
    NEGATE
    ABSOLUTE
    SIGN
    SQUARE
    RELU
    INVERT
    FLOOR
    CEILING
    ROUND
    RECIPROCAL
    ROOT
    RECIPROCAL_ROOT
    EXPONENTIAL
    LOGARITHM
