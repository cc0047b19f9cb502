"""The driver of one host's Agent: raw sockets, the real clock, and the carrier as the kernel sees it."""

import errno
import math
import os
import select
import socket
import struct
from collections.abc import Callable
from time import monotonic
from typing import Any

from mrclab.engines.mininet import linux
from mrclab.engines.mininet.channel import Boot, Channel, explain
from mrclab.engines.mininet.doorway import Doorway
from mrclab.engines.mininet.fidelity import HostHealth, tolerance_s
from mrclab.engines.mininet.names import interface

MAX_READ_ROUNDS = 64  # before the agent gets to answer
IDLE_GAP_S = 0.1  # a longer silence, beyond a round trip, is not time with traffic

_RTMGRP_LINK, _RTM_NEWLINK, _IFF_LOWER_UP = 1, 16, 0x10000
_LINK_MESSAGE = struct.Struct("=IH10x4xiI4x")  # length, type; interface, flags


class Host:
    def __init__(self, channel: Channel, boot: Boot, name: str) -> None:
        self._channel = channel
        self._boot = boot
        self._epoch_s = boot.epoch_s
        self._name = name
        self._ports: dict[int, socket.socket] = {}  # by plane
        self._planes: dict[int, int] = {}  # by the file descriptor of the port's socket
        self._planes_by_index: dict[int, int] = {}
        self._arrivals = select.poll()  # on the ports
        self._dark: set[int] = set()
        self._health = HostHealth()
        self._tolerance_s = tolerance_s(boot.setup.fabric)
        self._idle_gap_s = IDLE_GAP_S + boot.setup.fabric.base_rtt_s
        self._polled_s = math.inf
        self._traffic_s = -math.inf
        self.started = False

    # Requests

    def start(self, pid: int) -> None:
        setup = self._boot.setup
        linux.join_network(linux.open_network(pid))
        self._link_news = socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, socket.NETLINK_ROUTE)
        self._link_news.bind((0, _RTMGRP_LINK))
        for plane in setup.fabric.planes:
            name = interface(self._name, plane)
            port = self._ports[plane] = linux.packet_socket(name, linux.ETH_P_IPV6)
            self._planes[port.fileno()] = self._planes_by_index[socket.if_nametoindex(name)] = plane
            self._arrivals.register(port, select.POLLIN)
        self.agent = setup.agent(self._name, real_time=True)
        self._doorway = Doorway(self.agent, self._now)
        self.started = True

    def call(self, method: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        self.agent.now = self._now()
        try:
            return method(self.agent, *args, **kwargs)
        finally:
            try:
                self._step([])
            except Exception as error:  # not the caller's doing, and the agent's state is lost
                self._channel.report_death(f"the agent of {self._name} stopped: {explain(error)}")

    def health(self) -> HostHealth:
        self._health.drops["the hosts' receive buffers"] += sum(map(linux.take_drops, self._ports.values()))
        return self._health

    # The loop

    def run(self) -> None:
        requests, link_news = self._channel.fileno(), self._link_news.fileno()
        programs = self._doorway.fileno()
        watched = [*self._planes, requests, link_news, programs]
        self._step([])
        while True:
            # select, because poll and epoll round their timeouts up to a millisecond.
            timeout_s = min(max(self.agent.deadline - self._now(), 0), 3600)
            ready = select.select(watched, (), (), timeout_s)[0]
            if link_news in ready:
                self._read_link_news()
            if programs in ready:
                self._doorway.serve()
            self._step([descriptor for descriptor in ready if descriptor in self._planes])
            if requests in ready:
                self._channel.answer(self)

    def _now(self) -> float:
        return monotonic() - self._epoch_s

    def _step(self, ready: list[int]) -> None:
        agent, health = self.agent, self._health
        due_s = max(agent.deadline, self._polled_s)
        received_bytes = sent_bytes = 0
        now = self._now()
        if now - due_s > self._tolerance_s:
            health.late_s += now - due_s
            health.longest_delay_s = max(health.longest_delay_s, now - due_s)

        # One frame from each port in turn, which is near the order of arrival. The loop ends on a look
        # taken after `now`, so however late we run, no timer fires while its answer lies unread.
        for _ in range(MAX_READ_ROUNDS):
            for descriptor in ready:
                try:
                    frame = os.read(descriptor, linux.MAX_FRAME_BYTES)
                except OSError:  # the port has gone down
                    continue
                received_bytes += len(frame)
                agent.receive(frame, self._planes[descriptor], now)
            now = self._now()
            if not (news := self._arrivals.poll(0)):
                break
            ready = [descriptor for descriptor, _ in news]

        for plane, _, frame in agent.poll(now):  # the port's queue takes the priority from the DSCP
            try:
                sent_bytes += self._ports[plane].send(frame)
            except OSError as error:
                if error.errno != errno.ENETDOWN:
                    health.drops["the hosts' send queues"] += 1
        self._polled_s = now
        if events := agent.take_events():
            self._channel.send_events(events)
        self._doorway.flush()

        if sent_bytes or received_bytes:
            health.bytes_sent += sent_bytes
            health.bytes_received += received_bytes
            if now - self._traffic_s < self._idle_gap_s:
                health.active_s += now - self._traffic_s
            self._traffic_s = now

    def _read_link_news(self) -> None:
        news = self._link_news.recv(65536)
        while len(news) >= _LINK_MESSAGE.size:
            length, kind, index, flags = _LINK_MESSAGE.unpack_from(news)
            news = news[(length + 3) & ~3 :]
            plane, up = self._planes_by_index.get(index), bool(flags & _IFF_LOWER_UP)
            if kind == _RTM_NEWLINK and plane is not None and up == (plane in self._dark):
                self._dark ^= {plane}
                self.agent.set_carrier(plane, up, self._now())


def serve(channel: Channel, boot: Boot, name: str) -> None:
    host = Host(channel, boot, name)
    while not host.started:
        channel.answer(host)
    host.run()
