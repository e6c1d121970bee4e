import asyncio

import pytest

import kiln

GENEROUS = {"wall_seconds": 120}


def test_forks_have_the_files_and_variables(client):
    with client.sandbox(limits=GENEROUS) as sandbox:
        sandbox.run_code("x = 41\nopen('notes', 'w').write('saved')")
        snapshot = sandbox.snapshot(name="ready", keep_seconds=600)
    assert (snapshot.name, snapshot.processes, snapshot.sandbox_id) == ("ready", True, sandbox.id)
    assert list(client.snapshots(sandbox_id=sandbox.id)) == [snapshot] == [client.snapshot(snapshot.id)]

    with client.sandbox(snapshot=snapshot.id, limits=GENEROUS) as fork:
        assert fork.run_code("print(x + 1)").stdout == "42\n"
    defaults = {"snapshot": snapshot.id, "limits": GENEROUS}
    assert [each.stdout for each in client.run_batch([{"command": ["cat", "notes"]}], defaults=defaults)] == ["saved"]

    client.delete_snapshot(snapshot.id)
    with pytest.raises(kiln.APIError, match="no snapshot"):
        client.run(snapshot=snapshot.id, command=["true"])


def test_async_snapshots(server):
    async def main():
        async with kiln.AsyncClient(*server) as client:
            async with client.sandbox(files={"notes": "saved"}) as sandbox:
                snapshot = await sandbox.snapshot(processes=False)
            assert not (await client.snapshot(snapshot.id)).processes
            assert [each async for each in client.snapshots(sandbox_id=sandbox.id)] == [snapshot]
            assert (await client.run(snapshot=snapshot.id, command=["cat", "notes"], limits=GENEROUS)).stdout == "saved"
            assert await client.delete_snapshot(snapshot.id) == snapshot

    asyncio.run(main())
