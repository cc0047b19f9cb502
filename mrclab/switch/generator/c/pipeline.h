/* What a generated pipeline calls, and what it shares with native.pyx. It all runs under Python's lock. */
#ifndef MRCLAB_PIPELINE_H
#define MRCLAB_PIPELINE_H

#include <Python.h>
#include <stdint.h>
#include <string.h>

typedef uint8_t u8;
typedef uint64_t u64;
typedef __int128 i128;
typedef unsigned __int128 u128;
typedef PyObject *Object; /* borrowed: the run keeps it alive */

#define WIDE(high, low) (((u128)high##ull << 64) | low##ull)
#define HOT static inline __attribute__((always_inline))
#define COLD static __attribute__((noinline, unused))

/* A counter or a register. Cells past `count` are zero. */
typedef struct {
    u128 *cells;
    size_t count;
} Array;

/* The number of an action, and then its arguments. */
typedef struct {
    u128 items[16];
} Row;
enum { MISSED = -3 };

/* The answers of one table's own lookup, which is Python, since the table last changed. */
typedef struct {
    u128 *slots; /* each is a key and a row. The row's first item is kept less VACANT */
    size_t room, used;
    const u64 *changes;
    u64 changes_seen;
    Object lookup;
} Memo;
enum { VACANT = -4, MOST_SLOTS = 8192 };

/* One switch. */
typedef struct {
    Array **counters, **registers;
    Memo *memos;
    Object snippets;
} Machine;

enum { DROPPED, SENT, HELD, HANDED_OVER };

/* One packet's pass through `receive` or a `leave`. */
typedef struct Run Run;
typedef void (*Receive)(Run *, u64 port, u128 now);
typedef void (*Leave)(Run *, const u128 *saved, u128 left_at, u64 enqueue_depth, u64 dequeue_depth);
struct Run {
    Machine *machine;
    Object frame;
    const u8 *bytes;
    u64 length;
    int may_edit; /* whether the caller is done with the frame */
    int failed;   /* with a Python exception */
    PyObject *kept; /* a list of the objects made on the way, or NULL */

    /* Bytes in the making: those of the draft, and then the frame's from `tail` on. */
    u8 *draft;
    u64 drafted, tail;

    int outcome;
    u64 port, priority, size;
    PyObject *result; /* the frame sent, or the outcomes handed over */
    Leave leave;
    u128 *saved;
};

HOT void start_run(Run *run, Machine *machine, Object frame, int may_edit) {
    run->machine = machine;
    run->frame = frame;
    run->bytes = (const u8 *)PyBytes_AS_STRING(frame);
    run->length = PyBytes_GET_SIZE(frame);
    run->may_edit = may_edit;
    run->failed = 0;
    run->outcome = DROPPED;
    run->kept = run->result = NULL;
    run->saved = NULL;
}

HOT void end_run(Run *run) {
    Py_XDECREF(run->kept);
    Py_XDECREF(run->result);
    if (run->saved) PyMem_Free(run->saved);
}

/* Python's objects. Once one call has failed, the rest do nothing. */

COLD Object keep(Run *run, PyObject *made) {
    if (made && !run->kept) run->kept = PyList_New(0);
    if (!made || !run->kept || PyList_Append(run->kept, made)) run->failed = 1;
    Py_XDECREF(made);
    return run->failed ? Py_False : made;
}

COLD Object operate(Run *run, binaryfunc operator, Object a, Object b) {
    return run->failed ? Py_False : keep(run, operator(a, b));
}

COLD int compare(Run *run, Object a, Object b, int operator) {
    int outcome = run->failed ? 0 : PyObject_RichCompareBool(a, b, operator);
    run->failed |= outcome < 0;
    return outcome > 0;
}

COLD Object snippet(Run *run, Py_ssize_t number, size_t count, Object *arguments) {
    Object function = PyTuple_GET_ITEM(run->machine->snippets, number);
    return run->failed ? Py_False : keep(run, PyObject_Vectorcall(function, arguments, count, NULL));
}

COLD Object object_of_u64(Run *run, u64 value) {
    return run->failed ? Py_False : keep(run, PyLong_FromUnsignedLongLong(value));
}

COLD Object object_of_u128(Run *run, u128 value) {
    if (!(value >> 64)) return object_of_u64(run, value);
    Object high = operate(run, PyNumber_Lshift, object_of_u64(run, value >> 64), object_of_u64(run, 64));
    return operate(run, PyNumber_Or, high, object_of_u64(run, value));
}

COLD Object object_of_i128(Run *run, i128 value) {
    if (value >= 0) return object_of_u128(run, value);
    return operate(run, PyNumber_Subtract, Py_False, object_of_u128(run, -(u128)value));
}

COLD Object object_of_text(Run *run, const char *text) {
    return run->failed ? Py_False : keep(run, PyLong_FromString(text, NULL, 0));
}

COLD u128 low_bits(Run *run, Object number) {
    if (run->failed) return 0;
    int overflow;
    long long small = PyLong_AsLongLongAndOverflow(number, &overflow);
    run->failed = small == -1 && PyErr_Occurred();
    if (!overflow) return (i128)small;
    Object high = operate(run, PyNumber_Rshift, number, object_of_u64(run, 64));
    return (u128)PyLong_AsUnsignedLongLongMask(high) << 64 | PyLong_AsUnsignedLongLongMask(number);
}

COLD void run_out_of_memory(Run *run) {
    if (!run->failed) PyErr_NoMemory();
    run->failed = 1;
}

/* Arithmetic, as Python does it. P4 divides only natural numbers by positive ones. */

#define ARITHMETIC(T, BITS)                                                                      \
    HOT T left_##T(T a, u64 count) { return count < BITS ? a << count : 0; }                     \
    HOT T right_##T(T a, u64 count) { return count < BITS ? a >> count : a >> (BITS - 1) >> 1; } \
    HOT T clamp_##T(T a, T low, T high) { return a < low ? low : a > high ? high : a; }          \
    HOT T quotient_##T(T a, T b) { return a > 0 && b > 0 ? a / b : 0; }                          \
    HOT T remainder_##T(T a, T b) { return a > 0 && b > 0 ? a % b : 0; }
ARITHMETIC(u64, 64)
ARITHMETIC(i128, 128)
ARITHMETIC(u128, 128)

/* The frame. The parser checks its length first, but nothing here relies on that. */

#if __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__
#define BIG_ENDIAN_64(word) __builtin_bswap64(word)
#else
#define BIG_ENDIAN_64(word) (word)
#endif

HOT int holds(const Run *run, u64 at, u64 size) { return at <= run->length && size <= run->length - at; }

HOT u64 read_u64(const Run *run, u64 at, u64 size) {
    u64 word = 0;
    if (holds(run, at, size)) memcpy(&word, run->bytes + at, size);
    return BIG_ENDIAN_64(word) >> (64 - 8 * size);
}

HOT u128 read_u128(const Run *run, u64 at, u64 size) {
    return (u128)read_u64(run, at, size - 8) << 64 | read_u64(run, at + size - 8, 8);
}

HOT void start_draft(Run *run) {
    run->drafted = 0;
    run->tail = run->length;
}

HOT void put_frame(Run *run, u64 at, u64 size) {
    if (holds(run, at, size)) {
        memcpy(run->draft + run->drafted, run->bytes + at, size);
        run->drafted += size;
    }
}

HOT void put_u64(Run *run, u64 value, u64 size) {
    u64 word = BIG_ENDIAN_64(value << (64 - 8 * size));
    memcpy(run->draft + run->drafted, &word, size);
    run->drafted += size;
}

HOT void put_tail(Run *run, u64 at) { run->tail = at < run->length ? at : run->length; }

COLD u64 crc32_of_draft(const Run *run) {
    static uint32_t table[256];
    for (uint32_t byte = table[255] ? 256 : 0; byte < 256; byte++) {
        uint32_t entry = byte;
        for (int bit = 0; bit < 8; bit++) entry = entry >> 1 ^ (entry & 1 ? 0xEDB88320 : 0);
        table[byte] = entry;
    }
    uint32_t crc = ~0u;
    for (u64 at = 0; at < run->drafted; at++) crc = crc >> 8 ^ table[(crc ^ run->draft[at]) & 0xFF];
    return ~crc;
}

/* What becomes of the packet */

COLD void send_object(Run *run, u64 port, u64 priority, Object frame) {
    run->outcome = SENT, run->port = port, run->priority = priority;
    run->result = Py_NewRef(frame);
}

/* A frame that nothing else holds is edited where it lies, which saves copying its payload at every hop. */
COLD void send_draft(Run *run, u64 port, u64 priority, u64 limit) {
    u64 size = run->drafted + run->length - run->tail;
    if (run->drafted == run->tail && size <= limit) {
        if (run->may_edit && Py_REFCNT(run->frame) == 1) {
            memcpy((u8 *)run->bytes, run->draft, run->drafted);
            ((PyBytesObject *)run->frame)->ob_shash = -1;
            return send_object(run, port, priority, run->frame);
        }
        if (!memcmp(run->bytes, run->draft, run->drafted)) return send_object(run, port, priority, run->frame);
    }
    if (size > limit) size = limit;
    u64 head = run->drafted < size ? run->drafted : size;
    run->outcome = SENT, run->port = port, run->priority = priority;
    if (run->failed || !(run->result = PyBytes_FromStringAndSize(NULL, size))) return run_out_of_memory(run);
    memcpy(PyBytes_AS_STRING(run->result), run->draft, head);
    memcpy(PyBytes_AS_STRING(run->result) + head, run->bytes + run->tail, size - head);
}

COLD void save(Run *run, Leave leave, size_t count, const u128 *values) {
    run->leave = leave;
    if (!(run->saved = PyMem_Malloc(count * sizeof(u128)))) return run_out_of_memory(run);
    memcpy(run->saved, values, count * sizeof(u128));
}

HOT void hold(Run *run, u64 port, u64 priority, u64 size) {
    run->outcome = HELD, run->port = port, run->priority = priority, run->size = size;
}

HOT void hand_over(Run *run, Object outcomes) {
    run->outcome = HANDED_OVER;
    run->result = Py_NewRef(outcomes);
}

/* Counters and registers. The program has checked the index against the array's size. */

COLD int make_room(Run *run, Array *array, u64 index) {
    size_t count = index + index / 2 + 1;
    u128 *cells = PyMem_Realloc(array->cells, count * sizeof(u128));
    if (!cells) return run_out_of_memory(run), 0;
    memset(cells + array->count, 0, (count - array->count) * sizeof(u128));
    array->cells = cells, array->count = count;
    return 1;
}

HOT u128 cell(const Array *array, u64 index) { return index < array->count ? array->cells[index] : 0; }

static inline void set_cell(Run *run, Array *array, u64 index, u128 value) {
    if (index < array->count || make_room(run, array, index)) array->cells[index] = value;
}

static inline void add_to_cell(Run *run, Array *array, u64 index, u128 amount) {
    if (index < array->count || make_room(run, array, index)) array->cells[index] += amount;
}

/* Tables */

HOT u128 *slot_of(const Memo *memo, u128 key, size_t items) {
    size_t at = (((u64)key ^ (u64)(key >> 64) * 0xD6E8FEB86659FD93ull) * 0x9E3779B97F4A7C15ull) >> 51;
    for (;; at++) {
        u128 *slot = memo->slots + (at & (memo->room - 1)) * (items + 1);
        if (slot[0] == key || !slot[1]) return slot;
    }
}

static inline int recall(const Memo *memo, u128 key, size_t items, Row *row) {
    if (!memo->used || memo->changes_seen != *memo->changes) return 0;
    const u128 *slot = slot_of(memo, key, items);
    if (!slot[1]) return 0;
    row->items[0] = slot[1] + VACANT;
    for (size_t at = 1; at < items; at++) row->items[at] = slot[at + 1];
    return 1;
}

COLD void unpack_row(Run *run, Object found, Row *row) {
    memset(row, 0, sizeof(Row));
    row->items[0] = MISSED;
    for (Py_ssize_t at = 0; PyTuple_Check(found) && at < PyTuple_GET_SIZE(found) && at < 16; at++)
        row->items[at] = low_bits(run, PyTuple_GET_ITEM(found, at));
}

/* When it is half full it doubles, or at its largest starts again. */
COLD int make_slot(Memo *memo, size_t items) {
    if (2 * memo->used < memo->room) return 1;
    Memo old = *memo;
    size_t room = !old.room ? 8 : old.room < MOST_SLOTS ? 2 * old.room : old.room;
    u128 *slots = PyMem_Calloc(room * (items + 1), sizeof(u128));
    if (!slots) return 0;
    memo->slots = slots, memo->room = room, memo->used = room > old.room ? old.used : 0;
    for (u128 *slot = old.slots; memo->used && slot < old.slots + old.room * (items + 1); slot += items + 1)
        if (slot[1]) memcpy(slot_of(memo, slot[0], items), slot, (items + 1) * sizeof(u128));
    PyMem_Free(old.slots);
    return 1;
}

COLD void look_up(Run *run, Object wanted, Memo *memo, u128 key, size_t items, Row *row) {
    u64 changes = *memo->changes; /* before the call, during which another thread may write */
    unpack_row(run, run->failed ? Py_None : keep(run, PyObject_CallOneArg(memo->lookup, wanted)), row);
    if (memo->changes_seen != changes) {
        PyMem_Free(memo->slots);
        memo->slots = NULL, memo->room = memo->used = 0, memo->changes_seen = changes;
    }
    if (run->failed || !make_slot(memo, items)) return;
    u128 *slot = slot_of(memo, key, items);
    slot[0] = key;
    memcpy(slot + 1, row, items * sizeof(u128));
    slot[1] -= VACANT;
    memo->used++;
}

#endif
