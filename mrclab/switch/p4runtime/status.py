"""The errors that go back to a P4Runtime client."""

from google.rpc import status_pb2
from grpc import StatusCode

from mrclab.bindings import p4runtime_pb2 as p4rt
from mrclab.errors import InputError
from mrclab.switch.tables import DuplicateEntryError, MissingEntryError, TableFullError, TableRefusedError


class StatusError(Exception):
    def __init__(self, code: StatusCode, message: str, details: bytes = b"") -> None:
        super().__init__(message)
        self.code = code
        self.details = details


def invalid(message: str) -> StatusError:
    return StatusError(StatusCode.INVALID_ARGUMENT, message)


def unimplemented(feature: str) -> StatusError:
    return StatusError(StatusCode.UNIMPLEMENTED, f"The embedded switch does not support {feature}.")


def as_status(error: InputError | StatusError) -> StatusError:
    if isinstance(error, StatusError):
        return error
    codes = {
        DuplicateEntryError: StatusCode.ALREADY_EXISTS,
        MissingEntryError: StatusCode.NOT_FOUND,
        TableFullError: StatusCode.RESOURCE_EXHAUSTED,
        TableRefusedError: StatusCode.PERMISSION_DENIED,
    }
    return StatusError(codes.get(type(error), StatusCode.INVALID_ARGUMENT), str(error))


def batch_error(outcomes: list[StatusError | None]) -> StatusError:
    """One error with the outcome of every update in a batch, the good ones too, so that positions agree."""
    failures = [outcome for outcome in outcomes if outcome]
    message = f"{len(failures)} of {len(outcomes)} updates failed. The first: {failures[0]}"
    status = status_pb2.Status(code=StatusCode.UNKNOWN.value[0], message=message)
    for outcome in outcomes:
        error = (
            p4rt.Error(canonical_code=outcome.code.value[0], message=str(outcome))
            if outcome
            else p4rt.Error()
        )
        status.details.add().Pack(error)
    return StatusError(StatusCode.UNKNOWN, message, status.SerializeToString())
