-- mrclab's Wireshark dissector: MRC 1.0, over SRv6 uSIDs or ECMP.
-- `mrclab dissector` says how to load it. Fields have the names that they have in hosts/layers.py.
--
-- It takes over at the UDP header. Wireshark's own UDP would call two things malformed that MRC
-- intends: a trimmed packet keeps its old length there, and a trim NACK reports that length there.
-- There are no bit operators here, since Wireshark's versions of Lua share none.

local mrc = Proto("mrc", "Multipath Reliable Connection")
mrc.prefs.port = Pref.uint("UDP port", 4791, "The destination port of MRC packets that carry no uSID path")
mrc.prefs.trimmed_dscps = Pref.string("Trimmed DSCPs", "", "Those that mark a trimmed packet, with commas between. If empty, lengths decide")

local OPCODES = {
    [0xC6] = "Write First", [0xC7] = "Write Middle", [0xC8] = "Write Last", [0xC9] = "Write Last Imm",
    [0xCA] = "Write Only", [0xCB] = "Write Only Imm", [0xD1] = "ACK", [0xD8] = "Endpoint Request",
    [0xD9] = "Endpoint Response", [0xDC] = "SACK", [0xDD] = "NACK", [0xDE] = "Probe",
}
local REASONS = {
    [0x01] = "trimmed", [0x02] = "trimmed_lasthop", [0x06] = "no_bitmap", [0x07] = "no_pkt_buffer",
    [0x0A] = "no_resource", [0x0B] = "psn_oor_window", [0x19] = "unexp_event",
}
local SYNDROMES = { [0x1F] = "ack", [0x61] = "invalid_request", [0x62] = "remote_access", [0x63] = "remote_operation" }
local OPERATIONS = { [0] = "port_status", [1] = "ev_probe" }
local PATH_ADVICE = { [0] = "none", [1] = "skip_once", [2] = "always_skip" }
local LOCATOR_BLOCK, ECN_CONGESTED, PSN_SPACE = 0xFCBBBB00, 3, 0x1000000

-- Headers. An entry is {bits, name, label}, with `names`, `hex` or `signed`; bits alone are reserved.

local fields = {}

local function field(protofield)
    fields[#fields + 1] = protofield
    return protofield
end

local function header(key, title, entries)
    local layout, bit = { node = field(ProtoField.none("mrc." .. key, title)) }, 0
    for _, entry in ipairs(entries) do
        local bits, name, label = entry[1], entry[2], entry[3]
        if name then
            local size = math.ceil((bit % 8 + bits) / 8)
            local below = 8 * size - bit % 8 - bits
            local mask = bits < 8 * size and math.floor((2 ^ bits - 1) * 2 ^ below) or nil
            local make = ProtoField[(entry.signed and "int" or "uint") .. 8 * size]
            layout[#layout + 1] = {
                name = name, at = math.floor(bit / 8), size = size, skip = bit % 8, bits = bits, signed = entry.signed,
                field = field(make("mrc." .. key .. "." .. name, label, entry.hex and base.HEX or base.DEC, entry.names, mask)),
            }
        end
        bit = bit + bits
    end
    layout.size = math.floor(bit / 8)
    return layout
end

local TIMESTAMP, RESOLUTION = { 16, "tx_timestamp", "Timestamp" }, { 1, "tsr", "Timestamp resolution" }
local FTYPE, VENDOR = { 4, "ftype", "Format type" }, { 8, "vendor_info", "Vendor information" }
local SPDCID, DPDCID = { 16, "spdcid", "Source PDC id" }, { 16, "dpdcid", "Destination PDC id" }
local CC_TYPE, CC_FLAGS = { 4, "cc_type", "Congestion control type" }, { 4, "cc_fl", "Congestion control flags" }
local ENTROPY = { 32, "entropy", "Entropy of the packet answered", hex = true }
local OPERATION = { 2, "op", "Operation", names = OPERATIONS }

local UDP = header("udp", "UDP", {
    { 16, "sport", "Source port" }, { 16, "dport", "Destination port" },
    { 16, "len", "Length, before any trim" }, { 16, "chksum", "Checksum (unused)", hex = true },
})
local BTH = header("bth", "Base Transport Header (BTH)", {
    { 8, "opcode", "Opcode", names = OPCODES, hex = true }, { 2, "se_m", "Solicited event, migration" },
    { 2, "pad", "Pad count" }, { 4, "version", "Version" }, { 16, "pkey", "Partition key", hex = true }, { 8 },
    { 24, "dqp", "Destination QP" }, { 1, "ar", "Acknowledgement requested" }, { 1 }, { 1, "rtx", "Retransmission" },
    { 1, "ts", "Has a timestamp" }, { 4 }, { 24, "psn", "Packet sequence number" },
})
local METH = header("meth", "Message header (METH)", {
    { 16, "rqmsn", "Receive queue message number" }, { 16, "msn", "Message sequence number" },
})
local TSETH = header("tseth", "Timestamp header (TSETH)", { TIMESTAMP, RESOLUTION, { 11 }, FTYPE })
local RETH = header("reth", "RDMA header (RETH)", {
    { 64, "va", "Virtual address", hex = true }, { 32, "rkey", "Remote key", hex = true },
    { 32, "dmalen", "Length of the message" },
})
local IMMDT = header("immdt", "Immediate data (ImmDt)", { { 32, "immediate", "Value" } })
local AETH = header("aeth", "Acknowledgement header (AETH)", {
    { 8, "syndrome", "Syndrome", names = SYNDROMES, hex = true }, { 24, "msn", "Message sequence number" },
})
local SETH = header("seth", "Selective acknowledgement header (SETH)", {
    { 9 }, { 2, "m", "Advice on the path", names = PATH_ADVICE }, { 3 }, { 1, "pr", "Answers a probe" }, { 1 },
    { 16, "ack_psn_offset", "Offset of the PSN answered, or the probe's id", signed = true }, ENTROPY, SPDCID, DPDCID,
    { 8 }, { 24, "cack_psn", "Cumulative PSN" }, CC_TYPE, CC_FLAGS, { 8, "mpr", "Maximum PSN range, in 128s" },
    { 16, "sack_offset", "Offset of the bitmap", signed = true }, { 64, "bitmap", "Bitmap", hex = true },
})
local CC_STATE = header("ccstate", "Congestion state (CC_STATE)", {
    TIMESTAMP, { 1 }, { 15, "ooo_count", "Packets out of order" }, { 1, "restore_cwnd", "Restore the window" },
    { 7, "rcv_cwnd_pen", "Window penalty" }, { 24, "rcvd_bytes", "Bytes received, in 256s" },
})
local NETH = header("neth", "Negative acknowledgement header (NETH)", {
    { 16 }, { 8, "reason", "Reason", names = REASONS }, VENDOR, ENTROPY, SPDCID, DPDCID, { 8 },
    { 24, "nack_psn", "PSN refused" }, CC_TYPE, CC_FLAGS, { 8 }, TIMESTAMP,
})
local PETH = header("peth", "Probe header (PETH)", {
    { 24 }, VENDOR, { 16, "probe_id", "Probe id" }, { 16 }, SPDCID, DPDCID, TIMESTAMP, RESOLUTION, { 11 }, FTYPE,
})
local ERTH = header("erth", "Endpoint request header (ERTH)", {
    { 14 }, OPERATION, { 8 }, VENDOR, { 32, "port_status_mask", "Ports that are up", hex = true }, { 32 },
    TIMESTAMP, RESOLUTION, { 11 }, FTYPE,
})
local EETH = header("eeth", "Endpoint response header (EETH)", { { 12 }, OPERATION, { 210 }, TIMESTAMP, { 48 } })

local AFTER_BTH = {
    [0xD1] = { AETH }, [0xD8] = { ERTH }, [0xD9] = { EETH }, [0xDC] = { SETH, CC_STATE }, [0xDD] = { NETH }, [0xDE] = { PETH },
}

local f_path = field(ProtoField.string("mrc.path", "Path ahead"))
local f_usid = field(ProtoField.uint16("mrc.usid", "uSID", base.HEX))
local f_next = field(ProtoField.string("mrc.next", "Next node"))
local f_source = field(ProtoField.string("mrc.src", "From"))
local f_target = field(ProtoField.string("mrc.dst", "To"))
local f_ev = field(ProtoField.uint16("mrc.ev", "Entropy value (EV)"))
local f_trimmed = field(ProtoField.bool("mrc.trimmed", "Trimmed by a switch"))
local f_marked = field(ProtoField.bool("mrc.marked", "Marked by a switch (ECN)"))
local f_payload = field(ProtoField.bytes("mrc.payload", "Payload"))
local f_icrc = field(ProtoField.uint32("mrc.bth.icrc", "Invariant CRC", base.HEX))
mrc.fields = fields

local too_short = ProtoExpert.new("mrc.too_short", "The packet ends inside an MRC header", expert.group.MALFORMED, expert.severity.ERROR)
mrc.experts = { too_short }

local ipv6_source, ipv6_target = Field.new("ipv6.src"), Field.new("ipv6.dst")
local ipv6_dscp, ipv6_ecn, ipv6_flow = Field.new("ipv6.tclass.dscp"), Field.new("ipv6.tclass.ecn"), Field.new("ipv6.flow")

-- Names, as in mrclab/fabric/addresses.py

local function node_name(usid)
    local plane, number = math.floor(usid / 0x1000), usid % 0x1000
    if plane == 0 then return "h" .. number end
    if number >= 0xC00 then return string.format("p%dc%d", plane, number - 0xC00) end
    if number >= 0x800 then return string.format("p%ds%d", plane, number - 0x800) end
    return string.format("p%dl%d", plane, number)
end

local function host_name(address)
    local range = address.range
    return range(0, 4):uint() == 0xFD000000 and "h" .. range(14, 2):uint() or tostring(address.value)
end

local function is_path(address)
    return address.range(0, 4):uint() == LOCATOR_BLOCK
end

local function add_path(tree, range)
    local names = {}
    for at = 4, 14, 2 do
        if range(at, 2):uint() == 0 then break end
        names[#names + 1] = node_name(range(at, 2):uint())
    end
    local text = table.concat(names, ">")
    local path = tree:add(f_path, range, text)
    for index, name in ipairs(names) do
        path:add(f_usid, range(2 + 2 * index, 2)):append_text(" (" .. name .. ")")
    end
    if names[1] then path:add(f_next, range(4, 2), names[1]):set_generated() end
    return text
end

-- Dissection

local function add_header(tree, tvb, at, layout, values)
    local node = tree:add(layout.node, tvb(at, layout.size))
    for _, entry in ipairs(layout) do
        local range = tvb(at + entry.at, entry.size)
        node:add(entry.field, range)
        if entry.bits <= 32 then
            values[entry.name] = entry.signed and range:int() or range:bitfield(entry.skip, entry.bits)
        end
    end
    return at + layout.size
end

local function layouts_after(bth)
    if bth.opcode > 0xCB then return AFTER_BTH[bth.opcode] end
    local layouts = bth.ts == 1 and { METH, TSETH, RETH } or { METH, RETH }
    if bth.opcode == 0xC9 or bth.opcode == 0xCB then layouts[#layouts + 1] = IMMDT end
    return layouts
end

local function details(v)
    local function answered() return " for EV=" .. math.floor(v.entropy / 0x10000) end
    if v.opcode <= 0xCB then
        return " PSN=" .. v.psn .. (v.immediate and string.format(" Imm=%.0f", v.immediate) or "")
    elseif v.cack_psn then
        local what = v.pr == 1 and " Probe=" .. v.ack_psn_offset % 0x10000 or " PSN=" .. (v.cack_psn + v.ack_psn_offset) % PSN_SPACE
        return what .. " CACK=" .. v.cack_psn .. answered() .. (v.m > 0 and " " .. (PATH_ADVICE[v.m] or v.m) or "")
    elseif v.nack_psn then
        return " PSN=" .. v.nack_psn .. " " .. (REASONS[v.reason] or v.reason) .. answered()
    elseif v.syndrome then
        return " MSN=" .. v.msn .. (v.syndrome ~= 0x1F and " NAK " .. (SYNDROMES[v.syndrome] or v.syndrome) or "")
    elseif v.probe_id then
        return " Probe=" .. v.probe_id
    elseif v.op then
        local ports = v.op == 0 and v.port_status_mask and string.format(" Ports=0x%x", v.port_status_mask)
        return " " .. (OPERATIONS[v.op] or v.op) .. " Id=" .. v.psn .. (ports or "")
    end
    return ""
end

local protocols = DissectorTable.get("ip.proto")
local plain_udp = protocols:get_dissector(17)
if not plain_udp or tostring(plain_udp):upper():find("^MRC") then plain_udp = Dissector.get("udp") end

local function is_mrc(tvb, pinfo, outer)
    if not outer or pinfo.in_error_pkt or tvb:len() < UDP.size + BTH.size then return false end
    return OPCODES[tvb(8, 1):uint()] and (tvb(2, 2):uint() == mrc.prefs.port or is_path(outer) and tvb(6, 2):uint() == 0)
end

-- A host knows a trim by its DSCP, but a capture does not say which numbers its fabric used. Unless the
-- user does, a trim shows as a UDP length that claims more than there is, in anything but a NACK.
local function is_trimmed(tvb)
    if mrc.prefs.trimmed_dscps == "" then
        return tvb(4, 2):uint() > tvb:reported_len() and OPCODES[tvb(8, 1):uint()] ~= "NACK"
    end
    for dscp in mrc.prefs.trimmed_dscps:gmatch("%d+") do
        if tonumber(dscp) == (ipv6_dscp()).value then return true end
    end
    return false
end

function mrc.dissector(tvb, pinfo, root)
    local targets = { ipv6_target() }
    if not is_mrc(tvb, pinfo, targets[1]) then return plain_udp:call(tvb, pinfo, root) end

    -- Switches mark and trim the outermost header. The innermost has the hosts and the EV.
    local sources, flows = { ipv6_source() }, { ipv6_flow() }
    local source, target = host_name(sources[#sources]), host_name(targets[#targets])
    local trimmed = is_trimmed(tvb)
    local marked = (ipv6_ecn()).value == ECN_CONGESTED
    local ev = flows[#flows].value % 0x10000

    local tree = root:add(mrc, tvb())
    local path = is_path(targets[1]) and add_path(tree, targets[1].range)
    for _, derived in ipairs({ { f_source, source }, { f_target, target }, { f_ev, ev }, { f_trimmed, trimmed }, { f_marked, marked } }) do
        tree:add(derived[1], tvb(0, 0), derived[2]):set_generated()
    end

    local values = {}
    local at = add_header(tree, tvb, add_header(tree, tvb, 0, UDP, values), BTH, values)
    local body_end = tvb:reported_len() - (trimmed and 0 or 4) -- a trim takes the iCRC too
    local held_end = math.min(body_end, tvb:len()) -- a capture may keep only the start of each frame
    for _, layout in ipairs(layouts_after(values)) do
        if at + layout.size > held_end then
            if at + layout.size > body_end and not trimmed then tree:add_proto_expert_info(too_short) end
            if not trimmed then held_end = at end -- part of a header is no payload
            break
        end
        at = add_header(tree, tvb, at, layout, values)
    end
    local payload_bytes = body_end - at - (trimmed and 0 or values.pad)
    if math.min(payload_bytes, held_end - at) > 0 then
        tree:add(f_payload, tvb(at, math.min(payload_bytes, held_end - at)))
    end
    if not trimmed and at <= body_end and body_end + 4 <= tvb:len() then tree:add_le(f_icrc, tvb(body_end, 4)) end

    local info = OPCODES[values.opcode] .. details(values)
    if values.dmalen and not trimmed then info = info .. " Len=" .. payload_bytes end
    tree:append_text(", " .. info)
    pinfo.src_port, pinfo.dst_port = values.sport, values.dport
    pinfo.cols.protocol = "MRC"
    pinfo.cols.info = source .. " > " .. target .. " " .. info .. " QP=" .. values.dqp .. " EV=" .. ev
        .. (trimmed and " [TRIMMED]" or "") .. (marked and " [ECN]" or "")
        .. (values.rtx == 1 and values.dmalen and " [RESENT]" or "")  -- a SACK only echoes the bit
        .. (path and " via " .. path or " via ECMP")
    return tvb:len()
end

protocols:add(17, mrc)
