"""A connection to one P4Runtime device, with the stream that holds the controller's election id."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from functools import cache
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
_STREAMS_LOOP_LOCK = threading.Lock()
_listeners: set[Future[None]] = set()  # asyncio keeps no task alive


def _serialize(request: Message | bytes) -> bytes:
    return request if isinstance(request, bytes) else bytes(request.SerializeToString())


def _method(kind: Callable[..., Any], name: str, response: Message | None) -> Any:
    """The package's own stub would import its messages, which `mrclab.bindings` may have to avoid."""
    return kind(f"/p4.v1.P4Runtime/{name}", _serialize, response and response.FromString)


@cache
def _streams_loop() -> asyncio.AbstractEventLoop:
    """One thread holds every stream. With gRPC's blocking calls each takes three, which poll even when idle."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="mrclab-streams", daemon=True).start()
    return loop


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
        """`on_message` is given whatever else the device sends on the stream, in another thread."""
        self._on_message = on_message
        self._channel = grpc.insecure_channel(address, _OPTIONS)
        self.set_config = _method(
            self._channel.unary_unary, "SetForwardingPipelineConfig", p4rt.SetForwardingPipelineConfigResponse
        )
        self.write = _method(self._channel.unary_unary, "Write", p4rt.WriteResponse)
        self.read = _method(self._channel.unary_stream, "Read", None)  # its answers stay bytes

        self._outbox: asyncio.Queue[Message | None] = asyncio.Queue()  # None ends the stream
        arbitration = {"device_id": device_id, "election_id": {"low": election_id}}
        self._outbox.put_nowait(p4rt.StreamMessageRequest(arbitration=arbitration))

        self._is_accepted = False
        self._answered = threading.Event()
        with _STREAMS_LOOP_LOCK:
            self._loop = _streams_loop()
        self._listener: Future[None] = asyncio.run_coroutine_threadsafe(self._listen(address), self._loop)
        _listeners.add(self._listener)
        self._listener.add_done_callback(_forget)
        self._answered.wait(timeout_s)
        if not self._is_accepted:
            self.close()
            raise MrclabError(f"no P4Runtime server answers for device {device_id} at {address}.")

    def send(self, request: Message) -> None:
        self._loop.call_soon_threadsafe(self._outbox.put_nowait, request)

    def close(self) -> None:
        """Waits for the device to end the stream, so that the election id is free afterwards."""
        self._loop.call_soon_threadsafe(self._outbox.put_nowait, None)
        wait([self._listener], _CLOSING_S)
        self._listener.cancel()
        self._channel.close()

    async def _write(self, stream: Any) -> None:
        with suppress(grpc.RpcError, asyncio.InvalidStateError):  # the stream has ended
            while (request := await self._outbox.get()) is not None:
                await stream.write(request)
            await stream.done_writing()

    async def _listen(self, address: str) -> None:
        """Reads to the end, or packets that a program sends to its controller would pile up in the switch."""
        async with grpc.aio.insecure_channel(address, _OPTIONS) as channel:
            stream = _method(channel.stream_stream, "StreamChannel", p4rt.StreamMessageResponse)()
            writer = asyncio.create_task(self._write(stream))
            try:
                async for message in stream:
                    if message.HasField("arbitration"):
                        self._is_accepted = True
                        self._answered.set()
                    elif self._on_message:
                        self._on_message(message)
            except grpc.RpcError:  # the next call to the device fails too, and says why
                pass
            finally:
                writer.cancel()
                self._answered.set()


def _forget(listener: Future[None]) -> None:
    _listeners.discard(listener)
    if not listener.cancelled():
        listener.result()  # so that a failure of `on_message` is logged
