"""The gRPC side. One thread serves every device and stream, however many there are."""

import asyncio
import threading
from collections.abc import AsyncIterator, Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import lru_cache
from typing import Any, NoReturn, Self

import grpc
from google.protobuf.message import DecodeError
from grpc import StatusCode

from mrclab.bindings import Message
from mrclab.bindings import p4runtime_pb2 as p4rt
from mrclab.encoded import CONFIG, ENTITY, UPDATES, parsed, read_entity, take_field
from mrclab.errors import InputError, MrclabError
from mrclab.switch.compiled import compiled
from mrclab.switch.p4runtime.arbitration import Session
from mrclab.switch.p4runtime.config import Update, load_config
from mrclab.switch.p4runtime.device import Device
from mrclab.switch.p4runtime.status import StatusError, as_status, invalid
from mrclab.switch.pipeline import CACHED_PIPELINES

API_VERSION = "1.3.0"

_OPTIONS = [
    ("grpc.so_reuseport", 0),  # or a second lab on the same port would get half of the first one's calls
    ("grpc.max_receive_message_length", 256 << 20),
]
_REFUSALS = (StatusError, InputError, DecodeError, UnicodeDecodeError)
_compiler = ThreadPoolExecutor(1, "compiler")

Context = Any


class Server:
    """Serves from construction until `close`. With port 0 in the address, `port` tells which it took."""

    def __init__(self, address: str, devices: Iterable[Device]) -> None:
        self.devices = {device.device_id: device for device in devices}
        started = Future[int]()
        self._thread = threading.Thread(
            target=lambda: asyncio.run(self._serve(address, started)), daemon=True
        )
        self._thread.start()
        self.port = started.result()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self.call_soon(self._closing.set)
        self._thread.join()

    def call_soon(self, function: Callable[..., None], *args: object) -> None:
        """Other threads reach a device only through this and `call`."""
        self._loop.call_soon_threadsafe(function, *args)

    def call(self, function: Callable[[], None]) -> None:
        async def run() -> None:
            function()

        asyncio.run_coroutine_threadsafe(run(), self._loop).result()

    async def _serve(self, address: str, started: Future[int]) -> None:
        self._loop = asyncio.get_running_loop()
        self._closing = asyncio.Event()
        methods = {
            "Capabilities": _unary(self._capabilities),
            "SetForwardingPipelineConfig": grpc.unary_unary_rpc_method_handler(self._set_config),
            "GetForwardingPipelineConfig": _unary(self._get_config),
            "Write": _unary(self._write),
            "Read": grpc.unary_stream_rpc_method_handler(self._read),
            "StreamChannel": grpc.stream_stream_rpc_method_handler(self._stream),
        }
        try:
            handlers = [grpc.method_handlers_generic_handler("p4.v1.P4Runtime", methods)]
            server = grpc.aio.server(handlers=handlers, options=_OPTIONS)
            port = server.add_insecure_port(address)
            await server.start()
        except (RuntimeError, ValueError):
            started.set_exception(MrclabError(f"Cannot serve P4Runtime on {address}. Is it in use?"))
            return
        started.set_result(port)
        await self._closing.wait()
        # Ending the streams first lets gRPC finish at once, and without complaint.
        for device in self.devices.values():
            device.stop()
        await server.stop(grace=0.2)

    def _device(self, device_id: int) -> Device:
        if device_id not in self.devices:
            raise StatusError(StatusCode.NOT_FOUND, f"There is no device with id {device_id}.")
        if not self.devices[device_id].is_running:
            raise StatusError(StatusCode.UNAVAILABLE, "The switch has stopped.")
        return self.devices[device_id]

    def _capabilities(self, data: bytes) -> Message:
        return p4rt.CapabilitiesResponse(p4runtime_api_version=API_VERSION)

    async def _set_config(self, data: bytes, context: Context) -> bytes:
        try:
            configs, rest = take_field(data, CONFIG)
            request = p4rt.SetForwardingPipelineConfigRequest.FromString(rest)
            config = b"".join(configs) if configs else None
            self._device(request.device_id).controllers.check_primary(request)
            if config and request.action in (request.VERIFY_AND_SAVE, request.VERIFY_AND_COMMIT):
                job = _start_compiling(config)
                if not job.done():
                    await asyncio.shield(asyncio.wrap_future(job))
            self._device(request.device_id).set_config(request, config)  # it may have stopped meanwhile
        except _REFUSALS as error:
            await _abort(context, error)
        return bytes(p4rt.SetForwardingPipelineConfigResponse().SerializeToString())

    def _get_config(self, data: bytes) -> Message:
        request = p4rt.GetForwardingPipelineConfigRequest.FromString(data)
        return self._device(request.device_id).get_config(request)

    def _write(self, data: bytes) -> Message:
        encoded_updates, rest = take_field(data, UPDATES)
        request, updates = p4rt.WriteRequest.FromString(rest), list(map(_read_update, encoded_updates))
        self._device(request.device_id).write(request, updates)
        return p4rt.WriteResponse()

    async def _read(self, data: bytes, context: Context) -> None:
        try:
            request = p4rt.ReadRequest.FromString(data)
            responses = self._device(request.device_id).read(request)
        except _REFUSALS as error:
            await _abort(context, error)
        for response in responses:
            await context.write(response)

    async def _stream(self, requests: AsyncIterator[bytes], context: Context) -> None:
        session = Session()
        listener = asyncio.create_task(self._listen(requests, session))
        try:
            while (message := await session.outbox.get()) is not None:
                if isinstance(message, StatusError):
                    await _abort(context, message)
                await context.write(message.SerializeToString())
        finally:
            listener.cancel()

    async def _listen(self, requests: AsyncIterator[bytes], session: Session) -> None:
        device = None
        try:
            async for data in requests:
                request = p4rt.StreamMessageRequest.FromString(data)
                if request.HasField("arbitration"):
                    if device and device.device_id != request.arbitration.device_id:
                        raise StatusError(StatusCode.FAILED_PRECONDITION, "A stream serves only one device.")
                    device = self._device(request.arbitration.device_id)
                    device.controllers.arbitrate(session, request.arbitration)
                elif device:
                    _handle(device, session, request)
        except _REFUSALS as error:
            session.outbox.put_nowait(_status(error))
        finally:
            session.outbox.put_nowait(None)
            if device:
                device.controllers.leave(session)


@lru_cache(maxsize=CACHED_PIPELINES)
def _start_compiling(config: bytes) -> Future[None]:
    """In another thread: a new program can take seconds, and the other devices must go on answering."""

    def fill_caches() -> None:
        with suppress(*_REFUSALS):  # the device finds the same fault, and says so
            compiled(load_config(config)[0].pipeline)

    return _compiler.submit(fill_caches)


def _read_update(update: bytes) -> Update:
    entities, rest = take_field(update, ENTITY)
    return Update(parsed(p4rt.Update, rest).type, read_entity(b"".join(entities)))


def _handle(device: Device, session: Session, request: Message) -> None:
    """A bad message is answered with an error, and the stream goes on."""
    try:
        if not device.controllers.is_primary(session):
            raise StatusError(StatusCode.PERMISSION_DENIED, "Only the primary controller can send this.")
        if request.HasField("packet"):
            device.packet_out(request.packet)
        elif request.HasField("digest_ack"):
            device.acknowledge_digest(request.digest_ack)
        else:
            raise invalid("The message is not an arbitration, a packet or a digest's acknowledgement.")
    except StatusError as error:
        response = p4rt.StreamMessageResponse()
        response.error.canonical_code, response.error.message = error.code.value[0], str(error)
        if request.HasField("packet"):
            response.error.packet_out.packet_out.CopyFrom(request.packet)
        elif request.HasField("digest_ack"):
            response.error.digest_list_ack.digest_list_ack.CopyFrom(request.digest_ack)
        else:
            response.error.other.SetInParent()
        session.offer(response)


def _status(error: Exception) -> StatusError:
    if isinstance(error, StatusError | InputError):
        return as_status(error)
    return invalid(f"The request is not a valid message: {error}")


async def _abort(context: Context, error: Exception) -> NoReturn:
    status = _status(error)
    metadata = (("grpc-status-details-bin", status.details),) if status.details else ()
    await context.abort(status.code, str(status), metadata)
    raise AssertionError("abort always raises")


def _unary(method: Callable[[bytes], Message]) -> grpc.RpcMethodHandler:
    """Each method parses its own request, so that a malformed one is refused with the reason."""

    async def handle(data: bytes, context: Context) -> bytes:
        try:
            return bytes(method(data).SerializeToString())
        except _REFUSALS as error:
            await _abort(context, error)

    return grpc.unary_unary_rpc_method_handler(handle)
