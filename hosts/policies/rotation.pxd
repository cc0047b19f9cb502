cdef _draw(rng, count)
