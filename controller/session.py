"""A connection to one P4Runtime device, with the stream that holds the controller's election id."""

import queue
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import grpc

from mrclab.bindings import Message
from mrclab.bindings import p4runtime_pb2 as p4rt
from mrclab.errors import MrclabError

_OPTIONS = [
    ("grpc.enable_http_proxy", 0),
    ("grpc.max_receive_message_length", -1),
    ("grpc.max_metadata_size", 1 << 20),  # the errors of a whole batch come in a trailer
]
_CLOSING_S = 1


def _method(kind: Callable[..., Any], name: str, response: Message) -> Any:
    """The package's own stub would import its messages, which `mrclab.bindings` may have to avoid."""
    return kind(f"/p4.v1.P4Runtime/{name}", lambda request: request.SerializeToString(), response.FromString)


class Session:
    """A device takes writes only from the highest election id whose stream is open."""

    def __init__(
        self,
        address: str,
        device_id: int,
        election_id: int,
        timeout_s: float,
        on_message: Callable[[Message], None] | None = None,
    ) -> None:
        """`on_message` is given whatever else the device sends on the stream, in a thread of its own."""
        self._on_message = on_message
        self._channel = grpc.insecure_channel(address, _OPTIONS)
        self.set_config = _method(
            self._channel.unary_unary, "SetForwardingPipelineConfig", p4rt.SetForwardingPipelineConfigResponse
        )
        self.write = _method(self._channel.unary_unary, "Write", p4rt.WriteResponse)
        self.read = _method(self._channel.unary_stream, "Read", p4rt.ReadResponse)
        self._stream = _method(self._channel.stream_stream, "StreamChannel", p4rt.StreamMessageResponse)

        self._outbox: queue.SimpleQueue[Message | None] = queue.SimpleQueue()  # None ends the stream
        arbitration = {"device_id": device_id, "election_id": {"low": election_id}}
        self._outbox.put(p4rt.StreamMessageRequest(arbitration=arbitration))

        self._is_accepted = False
        self._answered = threading.Event()
        self._listener = threading.Thread(target=self._listen, daemon=True)
        self._listener.start()
        self._answered.wait(timeout_s)
        if not self._is_accepted:
            self.close()
            raise MrclabError(f"no P4Runtime server answers for device {device_id} at {address}.")

    def send(self, request: Message) -> None:
        self._outbox.put(request)

    def close(self) -> None:
        """Waits for the device to end the stream, so that the election id is free afterwards."""
        self._outbox.put(None)
        self._listener.join(_CLOSING_S)
        self._channel.close()

    def _listen(self) -> None:
        """Reads to the end, or packets that a program sends to its controller would pile up in the switch."""
        with suppress(grpc.RpcError):  # the next call to the device fails too, and says why
            for message in self._stream(iter(self._outbox.get, None)):
                if message.HasField("arbitration"):
                    self._is_accepted = True
                    self._answered.set()
                elif self._on_message:
                    self._on_message(message)
        self._answered.set()
