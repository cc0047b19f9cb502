from mrclab import Lab

with Lab("default", engine="sim") as lab:
    source = lab.register("h1", b"gradient" * 10_000)
    target = lab.register("h3", source.size)
    qp = lab.connect("h1", "h3")

    qp.peer.post_receive()
    qp.post_write(source, target, immediate=42)
    (sent,) = qp.wait()
    (arrived,) = qp.peer.wait()
    assert sent.error is None and arrived.immediate == 42
    assert target.read() == source.read()

    qp.post_write(source, target, target_offset=1)  # one byte too far
    assert "outside the registered memory" in qp.wait()[0].error
