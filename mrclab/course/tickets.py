"""A ticket ties a student's fabrics to their course's secret, without giving the secret away."""

import hmac
import zlib

from mrclab.errors import InputError

SOLUTION = "solution"  # in place of a ticket: the one example that `--solution` solves
EXAMPLE = f"example\n{SOLUTION}"  # its variant


def same_id(student: str) -> str:
    """The form in which two ids are compared."""
    return student.strip().casefold()


def _sealed(student: str, body: str) -> str:
    """The last digits only catch a slip in typing the ticket, or the id."""
    return f"{body}-{zlib.crc32(f'{same_id(student)} {body}'.encode()) % 2**16:04x}"


def ticket_of(secret: str, student: str) -> str:
    return _sealed(student, hmac.new(secret.encode(), same_id(student).encode(), "sha256").hexdigest()[:8])


def checked_ticket(student: str, typed: str) -> str:
    ticket = typed.strip().lower()
    if ticket not in ("", SOLUTION, _sealed(student, ticket.partition("-")[0])):
        raise InputError(
            f"'{typed}' is not a ticket of '{student}'. Check both against what your lecturer sent."
        )
    return ticket


def variant_of(student: str, ticket: str) -> str:
    """What a student's fabrics are drawn from. No id has a line break, so none can pass for another variant."""
    if ticket == SOLUTION:
        return EXAMPLE
    return f"{student}\n{ticket}" if ticket else student
