"""A switch whose pipeline is C, as Python sees it. `compiled.py` uses it only in an accelerated process."""

cimport cython
from cpython.mem cimport PyMem_Calloc, PyMem_Free
from cpython.ref cimport PyObject


cdef extern from *:
    int raise_if_set "-"(bint failed) except -1  # the exception that a run has left


@cython.final
cdef class Cells:
    """A counter or a register in C's memory. It acts as the dictionary of the cells that are not zero."""

    cdef Array array
    cdef readonly Py_ssize_t size

    def __cinit__(self, size):
        self.size = size

    def __dealloc__(self):
        PyMem_Free(self.array.cells)

    def __iter__(self):
        return iter([index for index in range(self.array.count) if is_set(self.array.cells[index])])

    def __getitem__(self, u64 index):
        cdef Run run
        start_run(&run, NULL, <PyObject *>b"", False)
        value = <object>object_of_u128(&run, cell(&self.array, index))
        end_run(&run)
        raise_if_set(run.failed)
        return value

    def __setitem__(self, Py_ssize_t index, value):
        if not 0 <= index < self.size:
            raise IndexError(index)
        cdef Run run
        start_run(&run, NULL, <PyObject *>b"", False)
        set_cell(&run, &self.array, index, low_bits(&run, <PyObject *>value))
        end_run(&run)
        raise_if_set(run.failed)

    def get(self, index, default=None):
        return self[index] or default

    def pop(self, index, default=None):
        if value := self[index]:
            self[index] = 0
        return value or default

    def items(self):
        return [(index, self[index]) for index in self]

    def copy(self):
        return dict(self.items())


cdef void *_zeros(size_t count, size_t size) except NULL:
    cdef void *memory = PyMem_Calloc(count + 1, size)
    if memory == NULL:
        raise MemoryError
    return memory


cdef Array **_arrays(list arrays) except NULL:
    cdef Array **pointers = <Array **>_zeros(len(arrays), sizeof(Array *))
    for number, cells in enumerate(arrays):
        if isinstance(cells, Cells):
            pointers[number] = &(<Cells>cells).array
    return pointers


@cython.final
@cython.no_gc_clear
cdef class Receiver:
    """Called as the generated Python's `receive` is."""

    def __cinit__(self, size_t address, state, tuple snippets):
        lookups = dict(state.lookups)
        changes = {number: table.changes for number, table in state.tables.items()}
        self._borrowed = snippets, lookups, changes, tuple(state.counters), tuple(state.registers)
        self.receive = <Receive>address
        self.machine.snippets = <PyObject *>snippets
        self.machine.counters = _arrays(state.counters)
        self.machine.registers = _arrays(state.registers)
        self.machine.memos = <Memo *>_zeros(max(lookups, default=0) + 1, sizeof(Memo))
        self._tables = max(lookups, default=0) + 1
        for number, lookup in lookups.items():
            self.machine.memos[number].lookup = <PyObject *>lookup
            self.machine.memos[number].changes = <u64 *><size_t>changes[number].buffer_info()[0]

    def __dealloc__(self):
        for number in range(self._tables):
            PyMem_Free(self.machine.memos[number].slots)
        PyMem_Free(self.machine.memos)
        PyMem_Free(self.machine.counters)
        PyMem_Free(self.machine.registers)

    def __call__(self, frame, u64 port, now):
        if type(frame) is not bytes:
            frame = bytes(frame)
        cdef Run run
        start_run(&run, &self.machine, <PyObject *>frame, False)
        self.receive(&run, port, low_bits(&run, <PyObject *>now))
        return self.outcomes(&run)

    cdef outcomes(self, Run *run):
        """It ends the run."""
        try:
            raise_if_set(run.failed)
            if run.outcome == SENT:
                return ((run.port, run.priority, <object>run.result),)
            if run.outcome == HELD:
                return ((run.port, run.priority, self.unfinished(run)),)
            return <object>run.result if run.outcome == HANDED_OVER else ()
        finally:
            end_run(run)

    cdef unfinished(self, Run *run):
        cdef Waiting waiting = Waiting.__new__(Waiting)
        waiting.switch, waiting.frame, waiting.leave = self, <object>run.frame, run.leave
        waiting.kept = None if run.kept == NULL else <object>run.kept
        waiting.saved, run.saved = run.saved, NULL
        return <long long>run.size, waiting


@cython.final
@cython.freelist(64)
cdef class Waiting:
    """A packet that is yet to go through egress. Calling it, once, runs that."""

    cdef Receiver switch
    cdef object frame, kept
    cdef Leave leave
    cdef u128 *saved

    def __dealloc__(self):
        PyMem_Free(self.saved)

    def __call__(self, left_at, u64 enqueue_depth, u64 dequeue_depth):
        frame, self.frame = self.frame, None
        if frame is None:
            raise RuntimeError("this packet has left already")
        cdef Run run
        start_run(&run, &self.switch.machine, <PyObject *>frame, True)
        self.leave(&run, self.saved, low_bits(&run, <PyObject *>left_at), enqueue_depth, dequeue_depth)
        return self.switch.outcomes(&run)
