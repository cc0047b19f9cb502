"""Drives a fresh switch with finsy, in finsy's own environment, and prints what it saw as JSON.

Its arguments are the server's address, which of `FILLS` to use, the P4Info and the BMv2 JSON.
"""

import asyncio
import json
import sys
from pathlib import Path

import finsy as fy


async def fill_mrc(switch):
    await switch.insert(
        [
            fy.P4TableEntry("class_of_dscp", match=fy.Match(dscp=1), action=fy.Action("go_first")),
            fy.P4MulticastGroupEntry(1, replicas=[1, 2]),
            fy.P4CloneSessionEntry(1, replicas=[3]),
        ]
    )
    register = switch.p4info.registers[next(iter(switch.p4info.registers)).name].name
    await switch.modify([fy.P4RegisterEntry(register, index=1, data=300)])
    return [cell.data async for cell in switch.read(fy.P4RegisterEntry(register, index=1))]


async def fill_learner(switch):
    def entry(table, **more):
        return fy.P4TableEntry(table, match=fy.P4TableMatch({"h.to": 1}), **more)

    mark = fy.Action("mark", value=1)
    await switch.insert([fy.P4ActionProfileMember("profile", member_id=1, action=mark)])
    await switch.insert(
        [
            entry("shared", action=fy.P4IndirectAction(member_id=1)),
            entry("spread", action=fy.P4IndirectAction([(2, mark), (1, fy.Action("nothing"))])),
            entry("ageing", action=mark, idle_timeout_ns=1),
            fy.P4DigestEntry("seen_t", max_list_size=1),
        ]
    )
    waiting = asyncio.ensure_future(anext(switch.read_digests("seen_t")))
    await asyncio.sleep(0)  # finsy drops a digest that nothing is waiting for yet
    await switch.write([fy.P4PacketOut(b"\x09\x05\0")])
    digest, idle = await waiting, await anext(switch.read_idle_timeouts())
    await switch.write([digest.ack()])
    return [list(digest), [each.table_id for each in idle]]


FILLS = {"mrc": fill_mrc, "learner": fill_learner}


async def count(switch):
    kinds = fy.P4TableEntry, fy.P4MulticastGroupEntry, fy.P4CloneSessionEntry, fy.P4ActionProfileMember
    return len([entity async for entity in switch.read([kind() for kind in kinds])])


async def main(address, fill, p4info, blob):
    seen = {}
    async with fy.Switch("fresh", address) as switch:
        seen["fresh"] = [switch.is_primary, switch.p4info.exists]
    options = fy.SwitchOptions(p4info=Path(p4info), p4blob=Path(blob))
    async with fy.Switch("primary", address, options) as primary:
        seen["answers"] = await FILLS[fill](primary)
        async with fy.Switch("backup", address) as backup:
            seen["primaries"] = [primary.is_primary, backup.is_primary]
            seen["entities"] = [await count(backup)]
            await primary.delete_all()
            seen["entities"].append(await count(backup))
    print(json.dumps(seen))


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
