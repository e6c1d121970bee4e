"""Inspect's own 50 checks of a sandbox."""

import pytest
from inspect_ai.util._sandbox.self_check import *  # noqa: F403

from kiln.inspect import KilnSandbox


@pytest.fixture
async def sandbox_env():
    environments = await KilnSandbox.sample_init("check", None, {})
    yield environments["default"]
    await KilnSandbox.sample_cleanup("check", None, environments, False)
