import asyncio
import io
import tarfile

import pytest

import kiln


def packed(name, data):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w") as archive:
        header = tarfile.TarInfo(name)
        header.size = len(data)
        archive.addfile(header, io.BytesIO(data))
    return buffer.getvalue()


def test_a_job_runs_on_a_built_image(client):
    dockerfile = "FROM base\nWORKDIR /app\nCOPY notes .\nRUN tr a-z A-Z <notes | tee shouted"
    build = client.build_image("app", dockerfile=dockerfile, context=[client.put_blob(packed("notes", b"hello\n"))])
    built = client.wait(build.id)
    assert built.ok and "HELLO" in built.stdout

    image = client.image("app")
    assert (f"app@{image.digest}", image.workdir) == (built.image, "/app")
    assert image in client.images()
    assert client.run(image="app", workdir=image.workdir, command=["cat", "shouted"]).stdout == "HELLO\n"
    client.remove_image("app")
    with pytest.raises(kiln.APIError, match="no image"):
        client.image("app")


def test_async_images(server):
    async def main():
        async with kiln.AsyncClient(*server) as client:
            build = await client.build_image("data", layers=[[packed("file", b"")]], config={"user": "nobody"})
            assert (await client.wait(build.id)).ok
            image = await client.image("data")
            assert image.user == "nobody" and image in await client.images()
            assert await client.remove_image("data") == image

    asyncio.run(main())
