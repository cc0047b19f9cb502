cpdef long u16(bytes data, Py_ssize_t at) except -1
cpdef long u32(bytes data, Py_ssize_t at) except -1
cpdef u64(bytes data, Py_ssize_t at)
cpdef bytes part(bytes data, Py_ssize_t start, Py_ssize_t end)
cpdef bytes two_words(long first, long second)
cpdef bytes five_words(long first, long second, long third, long fourth, long fifth)
cpdef long crc(bytes data, Py_ssize_t start, Py_ssize_t end, bytes ones, long before) except -1
cpdef bytes join_with_crc(tuple parts, Py_ssize_t start, bytes ones, long before)
