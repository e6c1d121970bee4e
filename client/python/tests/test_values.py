"""Nothing that one program holds or does costs a caller the other results."""

import asyncio
import json
import math
import random
import sys
from decimal import Decimal

import httpx
import pytest

import kiln
from kiln._decode import _decode_deep, decode
from kiln._encode import _write, encode
from kiln._integers import MAX_INT_DIGITS


@pytest.fixture(params=["blocking", "asyncio"])
def run_batch(request):
    def blocking(jobs, *server, **options):
        with kiln.Client(*server, **options) as client:
            return client.run_batch(jobs)

    async def with_asyncio(jobs, *server, **options):
        async with kiln.AsyncClient(*server, **options) as client:
            return await client.run_batch(jobs)

    if request.param == "blocking":
        return blocking
    return lambda *arguments, **options: asyncio.run(with_asyncio(*arguments, **options))


def returning(expression, **case):
    code = f"import math\ndef f(*a): return {expression}"
    return {"language": "python", "code": code, "entry_point": "f", "cases": [{"call": [], "expected": 1, **case}]}


def test_odd_programs_leave_the_batch_whole(run_batch, server):
    huge, limit = math.factorial(2000), sys.get_int_max_str_digits()
    jobs = [
        returning("math.factorial(2000)"),
        returning("-a[0]", call=[huge], expected=-huge),
        returning("ord('\ud83d')", expected=0xFFFD),
        returning("1 # \0"),
        returning("math.nan"),
        returning("int(math.isinf(a[0]))", call=[math.inf]),
        returning("print('\\0\u2028\x85' * 500_000) or 1"),
        {**returning("1"), "name": "\0\ud83d", "metadata": {"loss": math.nan, "n": huge, "text": "\0\udc00"}},
    ]
    results = run_batch(jobs, *server)
    assert [result.passed for result in results] == [False, True, True, False, False, True, True, True]
    assert results[0].cases[0].returned == huge and "returned=..." in repr(results[0])
    assert results[6].cases[0].stdout == "\0\u2028\x85" * 500_000 + "\n"
    assert results[7].metadata == {"loss": None, "n": huge, "text": "\0\ufffd"}
    assert sys.get_int_max_str_digits() == limit


def test_a_blob_may_hold_half_a_character(client):
    assert client.put_blob("a\ud83d\ud83d\ude00") == client.put_blob("a\ufffd\U0001f600")


def test_deep_and_long_values_of_stored_results(run_batch):
    values = ["[" * 9998 + "]" * 9998, "7" * (8 << 20), "1"]
    line = '{"id":"j","state":"done","cursor":"c","cases":[{"returned":%s}]}\n'

    def answer(request):
        if request.method == "POST":
            return httpx.Response(202, json={"id": "b", "state": "queued"})
        return httpx.Response(200, text="".join(line % value for value in values))

    results = run_batch([{}], "http://127.0.0.1", "key", transport=httpx.MockTransport(answer))
    deep, long, plain = (result.cases[0].returned for result in results)
    for _ in range(9997):
        (deep,) = deep
    assert (deep, plain) == ([], 1)
    assert isinstance(long, Decimal) and str(long) == values[1] == encode(long).decode()


def test_a_500_is_not_repeated(run_batch):
    def answer(request):
        sent.append(request)
        return httpx.Response(500, json={"detail": "a bug"})

    sent = []
    with pytest.raises(kiln.APIError, match="a bug"):
        run_batch([{}], "http://127.0.0.1", "key", transport=httpx.MockTransport(answer))
    assert len(sent) == 1


@pytest.mark.parametrize("digits", [1, 512, 513, 617, 1024, 1025, 4301, 30_000])
def test_integers_are_exact(digits):
    for number in (10**digits, 1 - 10**digits, random.Random(digits).randrange(10**digits)):
        text = encode([number, math.inf])
        assert text == f"[{Decimal(number)},1e999]".encode()
        assert decode(text) == [number, math.inf]


def test_the_longest_int():
    assert decode(b"-1" + b"0" * (MAX_INT_DIGITS - 1)).bit_length() == 3321925


def test_the_slow_ways_agree_with_the_json_module():
    def make(depth):
        items = [make(depth - 1) for _ in range(rng.randrange(4))] if depth else []
        keys = rng.sample(["", '"]', "\ud83d", 1, 2.5, None, False], len(items))
        scalar = rng.choice([None, True, -0.0, 1e300, -5, "\\[{,:\u2028\0", b"\xff"])
        return rng.choice([items, tuple(items), dict(zip(keys, items, strict=True)), scalar])

    rng = random.Random(1)
    for value in (make(4) for _ in range(500)):
        chunks = []
        _write(value, chunks, [])
        text = "".join(chunks)
        assert text.encode() == encode(value)
        assert _decode_deep(text) == json.loads(text)
        with pytest.raises(ValueError):
            _decode_deep("[" + text)


def test_what_cannot_be_sent_is_named():
    loop = []
    loop.append(loop)
    with pytest.raises(ValueError, match=r"jobs\[1\].cases\[0\].expected is NaN"):
        encode({"jobs": [{}, returning("1", expected=math.nan)]})
    with pytest.raises(ValueError, match=r"jobs\[0\].metadata.loop is nested too deeply"):
        encode({"jobs": [{"metadata": {"loop": loop}}]})
