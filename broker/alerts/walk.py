"""A compiled walk through an Avro body, which keeps a few fields and steps over the rest.

It follows a program that `plan` makes from the writer's schema. Every read is checked against the
end of the body, and the number of steps is bounded, so no bytes can crash or hang it.
"""

import numpy as np

from broker.base.arrays import Floats, Ints
from broker.base.jit import compiled

# An instruction is (operation, null branch, column, argument). If the null branch is 0 or 1, the
# value sits in a two-way union with null. A column of −1 keeps nothing.
LONG, FLOAT, DOUBLE, BOOLEAN, BYTES, FIXED, UNION, JUMP, BLOCK, NEXT, ROW = range(11)
HEAD = 64  # added to a column: the value goes to row 0, not to the current row

BROKEN, TOO_MANY_ROWS = -1, -2


@compiled
def _long(data: Ints, at: int) -> tuple[int, int]:
    """A zig-zag integer and the position after it, which is past the end if there is none."""
    raw = np.uint64(0)
    for shift in range(0, 70, 7):
        if at >= len(data):
            break
        byte = data[at]
        at += 1
        raw |= np.uint64(byte & 0x7F) << np.uint64(shift)
        if byte < 0x80:
            return np.int64(raw >> np.uint64(1)) ^ -np.int64(raw & np.uint64(1)), at  # type: ignore[return-value]
    return 0, len(data) + 1


@compiled
def _bits(data: Ints, at: int, size: int) -> np.uint64:
    raw = np.uint64(0)
    for i in range(size):
        raw |= np.uint64(data[at + i]) << np.uint64(8 * i)
    return raw


@compiled
def walk(program: Ints, data: Ints, at: int, numbers: Floats, exact: Ints) -> tuple[int, int]:
    """Fill rows from the record at `at`. Returns their count, or a fault, and the record's end.

    Column 0 of a row is its group. A null stays NaN. `exact` has integers with all their digits.
    Text leaves its start × 2³² + length there, and in `numbers` its one byte, or else 0.
    """
    left = np.zeros(64, dtype=np.int64)  # items to go, in each open array
    depth = row = step = 0
    numbers[0], exact[0] = np.nan, 0
    for _ in range(8 * (len(data) - at) + 2 * len(program) + 1):
        if step == len(program):
            return row + 1, at
        operation, null, column = program[step, 0], program[step, 1], program[step, 2]
        argument = program[step, 3]
        step += 1
        if null >= 0:
            if at >= len(data) or data[at] & 0xFD:
                break
            at += 1
            if data[at - 1] == 2 * null:
                continue
        whole, value = 0, 0.0
        if operation in (FLOAT, DOUBLE, FIXED, BOOLEAN):
            at += argument
            if column >= 0 and at <= len(data):
                raw = _bits(data, at - argument, argument)
                if operation == FLOAT:
                    value = np.uint32(raw).view(np.float32)  # type: ignore[assignment]
                else:
                    value = np.uint64(raw).view(np.float64) if operation == DOUBLE else raw  # type: ignore[assignment]
        elif operation == LONG:
            whole, at = _long(data, at)
            value = whole
        elif operation == BYTES:
            size, at = _long(data, at)
            if not 0 <= size <= len(data) - at:
                break
            whole, value = (at << 32) + size, data[at] if size == 1 else 0
            at += size
        elif operation == UNION:  # a jump for each branch follows
            branch, at = _long(data, at)
            if not 0 <= branch < argument:
                break
            step += branch
        elif operation == JUMP:
            step = argument
        elif operation == BLOCK:
            count, at = _long(data, at)
            if count < 0:  # then a size in bytes follows
                count, at = -count, _long(data, at)[1]
            if count == 0:
                step = argument
            else:
                depth += 1
                left[depth] = count
        elif operation == NEXT:
            left[depth] -= 1
            step = argument + 1 if left[depth] else argument
            depth -= left[depth] == 0
        else:
            row += 1
            if row == len(numbers):
                return TOO_MANY_ROWS, at
            for i in range(numbers.shape[1]):
                numbers[row, i], exact[row, i] = np.nan, 0
            numbers[row, 0] = argument
        if at > len(data):
            break
        if column >= 0:
            target = 0 if column >= HEAD else row
            numbers[target, column % HEAD], exact[target, column % HEAD] = value, whole
    return BROKEN, at
