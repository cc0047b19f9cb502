"""What each node of a Chakra trace means here."""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from heapq import heappop, heappush
from itertools import pairwise
from pathlib import Path

from mrclab.workloads.graph import AllGather, AllToAll, Broadcast, ReduceScatter, RingAllReduce, TreeAllReduce
from mrclab.workloads.graph.exchange import NUMBER_BYTES, Exchange
from mrclab.workloads.graph.operations import MAX_OPERATIONS
from mrclab.workloads.traces.chakra_files import Node, read_nodes
from mrclab.workloads.traces.chakra_groups import Group, Groups
from mrclab.workloads.traces.chakra_schema import CommType, NodeType
from mrclab.workloads.traces.trace import Computing, Item, Joining, Notes, Receiving, Sending, Trace

BARRIER_BYTES = 2 * NUMBER_BYTES  # a number for each of the two trees
SHOWN_OF_A_CYCLE = 8
COMMUNICATING = (NodeType.COMM_SEND_NODE, NodeType.COMM_RECV_NODE, NodeType.COMM_COLL_NODE)
AS_WRITTEN: dict[int, type[Exchange]] = {  # the collectives whose size is their comm_size
    CommType.ALL_REDUCE: RingAllReduce,
    CommType.REDUCE_SCATTER: ReduceScatter,
    CommType.REDUCE_SCATTER_BLOCK: ReduceScatter,
    CommType.ALL_TO_ALL: AllToAll,
}


def read_trace(files: Sequence[Path], groups: Mapping[str, Group], control_deps: bool) -> Trace:
    ranks, notes, room = [], Notes(), MAX_OPERATIONS
    for rank, path in enumerate(files):
        nodes: dict[int, Node] = {}
        for node in read_nodes(path):
            if node.id in nodes:
                raise node.error("an earlier node has the same id. Give each its own.")
            if (room := room - 1) < 0:
                raise node.error(f"a trace has at most {MAX_OPERATIONS:,} nodes. Record fewer steps.")
            nodes[node.id] = node
        reader = _Rank(rank, Groups(list(nodes.values()), groups, len(files), notes), notes)
        ranks.append(reader.items(nodes, control_deps))
    _share_sizes(ranks, notes)
    return Trace(ranks, notes)


class _Rank:
    def __init__(self, rank: int, groups: Groups, notes: Notes) -> None:
        self._rank, self._groups, self._notes = rank, groups, notes
        self._streams: dict[Hashable, int] = {}

    def items(self, nodes: dict[int, Node], control_deps: bool) -> list[Item]:
        awaited = {id: self._awaited(node, nodes, control_deps) for id, node in nodes.items()}
        items: dict[int, Item] = {}
        latest: dict[str, Item] = {}  # collective, by group
        for node in _in_order(nodes, awaited):
            item = items[node.id] = self._item(node)
            item.after += [items[id] for id in awaited[node.id]]
            if isinstance(item, Joining):  # as in NCCL, a group does one at a time
                if item.tag in latest:
                    item.after.append(latest[item.tag])
                latest[item.tag] = item
        return list(items.values())

    def _awaited(self, node: Node, nodes: dict[int, Node], control_deps: bool) -> list[int]:
        for id in node.data_deps:
            if id not in nodes:
                raise node.error(f"it needs the data of node {id}, which is not in the file. Add that node.")
        controlling = node.ctrl_deps if control_deps else []
        if not all(id in nodes for id in controlling):  # Chakra's converter leaves these behind
            self._notes.add(node.place, "a control dependency names no node of its file, and is left out.")
        return list({*node.data_deps, *(id for id in controlling if id in nodes)})

    def _item(self, node: Node) -> Item:
        place, attributes = node.place, node.attributes
        if node.type == NodeType.COMP_NODE:
            if attributes.get("num_ops") and not node.seconds:
                self._notes.add(place, "a node has num_ops but no duration_micros, so it takes no time.")
            return self._computing(node)
        if node.type in COMMUNICATING:
            return self._communicating(node)
        if node.type == NodeType.METADATA_NODE:
            return Item(place)
        if node.type in (NodeType.MEM_LOAD_NODE, NodeType.MEM_STORE_NODE):
            self._notes.add(place, "a MEM_LOAD_NODE or MEM_STORE_NODE takes its duration, and sends nothing.")
            return Computing(place, node.seconds, None)
        if node.type == NodeType.INVALID_NODE:
            self._notes.add(place, "an INVALID_NODE takes no time.")
            return Item(place)
        raise node.error(
            f"its type, {node.type}, is none that mrclab knows. Make it a COMP_NODE, or remove it."
        )

    def _computing(self, node: Node) -> Item:
        is_cpu = bool(node.attributes.get("is_cpu_op"))
        stream = is_cpu, node.attributes.get("tid" if is_cpu else "stream") or 0
        return Computing(node.place, node.seconds, self._streams.setdefault(stream, len(self._streams)))

    def _communicating(self, node: Node) -> Item:
        place, attributes = node.place, node.attributes
        if attributes.get("is_cpu_op") and "comm_size" not in attributes and "comm_type" not in attributes:
            self._notes.add(place, "a communication node on the CPU has no comm_size, so it only computes.")
            return self._computing(node)
        if attributes.get("comm_priority"):
            self._notes.add(place, "comm_priority has no effect: all of a job's messages have one priority.")
        if node.type == NodeType.COMM_COLL_NODE:
            return self._joining(node)
        is_send = node.type == NodeType.COMM_SEND_NODE
        own_end, tag = "comm_src" if is_send else "comm_dst", node.number("comm_tag", 0)
        if (named := node.number(own_end, self._rank)) != self._rank:
            raise node.error(
                f"its {own_end} is {named}, in rank {self._rank}'s file. Correct one of the two."
            )
        if is_send:
            return Sending(place, node.number("comm_dst"), tag, node.number("comm_size"))
        size = node.number("comm_size") if "comm_size" in attributes else None
        return Receiving(place, node.number("comm_src"), tag, size)

    def _joining(self, node: Node) -> Item:
        place, comm_type = node.place, node.number("comm_type")
        name, group = self._groups.of(node)
        dimensions = node.attributes.get("involved_dim")
        if isinstance(dimensions, tuple) and not all(dimensions):
            self._notes.add(place, "involved_dim has no effect: the whole group takes part. Use pg_name.")
        if comm_type in AS_WRITTEN:
            return Joining(place, AS_WRITTEN[comm_type](group, node.number("comm_size")), name)
        if comm_type == CommType.ALL_GATHER:  # comm_size is what one rank brings
            return Joining(place, AllGather(group, node.number("comm_size") * len(group)), name)
        if comm_type == CommType.BROADCAST:
            return Joining(place, Broadcast(self._from_root(node, group), node.number("comm_size")), name)
        if comm_type == CommType.BARRIER:
            return Joining(place, TreeAllReduce(group, BARRIER_BYTES), name, "barrier")
        word = next((each.name for each in CommType if each == comm_type), comm_type)
        raise node.error(f"mrclab has no collective of comm_type {word}. Write it as sends and receives.")

    def _from_root(self, node: Node, group: Group) -> Group:
        if "comm_src" not in node.attributes:
            self._notes.add(node.place, "a broadcast has no comm_src, so its group's first rank is the root.")
        if (root := node.number("comm_src", group[0])) not in group:
            raise node.error(f"its comm_src, {root}, is not in its group. Name one that is.")
        return group[group.index(root) :] + group[: group.index(root)]


def _in_order(nodes: dict[int, Node], awaited: dict[int, list[int]]) -> list[Node]:
    """As in the file, except that each comes after those that it waits for."""
    sorter = TopologicalSorter(awaited)
    try:
        sorter.prepare()
    except CycleError as error:
        cycle = error.args[1][::-1]
        shown = ", ".join(map(str, cycle[:SHOWN_OF_A_CYCLE])) + (", ..." if cycle[SHOWN_OF_A_CYCLE:] else "")
        is_of_data = all(earlier in nodes[later].data_deps for later, earlier in pairwise(cycle))
        fix = "Remove one of their dependencies" if is_of_data else "Set control_deps: false"
        raise nodes[cycle[0]].error(
            f"these nodes form a cycle, in which each waits for the next: {shown}. {fix}."
        ) from None
    positions = {id: position for position, id in enumerate(nodes)}
    ready: list[tuple[int, int]] = []
    order = []
    while sorter.is_active():
        for id in sorter.get_ready():
            heappush(ready, (positions[id], id))
        _, id = heappop(ready)
        order.append(nodes[id])
        sorter.done(id)
    return order


def _share_sizes(ranks: list[list[Item]], notes: Notes) -> None:
    """The ranks of an all-to-all may each have a size of their own, as those of a model of experts do."""
    calls: defaultdict[tuple[str, Group], dict[int, list[Joining]]] = defaultdict(dict)
    for rank, items in enumerate(ranks):
        for item in items:
            if isinstance(item, Joining) and isinstance(item.collective, AllToAll):
                calls[item.tag, item.collective.group].setdefault(rank, []).append(item)
    for (_, group), by_rank in calls.items():
        # The graph will name a rank that has too few.
        for sides in zip(*(by_rank.get(rank, []) for rank in group), strict=False):
            totals = [side.collective.size for side in sides]
            if len(set(totals)) > 1:
                notes.add(sides[0].place, "an all-to-all's ranks differ in size. Each splits its own evenly.")
                sizes = tuple((total // len(group),) * len(group) for total in totals)
                uneven = AllToAll(group, max(totals), sizes)
                for side in sides:
                    side.collective = uneven
