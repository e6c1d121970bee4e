"""The client of kiln, which runs untrusted code in sandboxes.

with kiln.Client() as client:  # reads KILN_URL and KILN_TOKEN
    print(client.run(language="python", code="print(6 * 7)").stdout)
"""

from ._async_client import AsyncClient
from ._client import Client
from ._errors import APIError, KilnError, SandboxGoneError, UnreachableError, UnscoredError, WaitTimeoutError
from ._filesystem import AsyncFiles, Files
from ._image import Build, Image
from ._job import Blob, Case, Checker, Content, Group, Job, Limits, Network, Setup, Webhook
from ._live import FileInfo, ProcessEvent, ProcessInfo, ProcessOptions
from ._process import AsyncProcess, Process
from ._result import (
    Artifact,
    Batch,
    CaseResult,
    Delivery,
    DeliveryTry,
    Display,
    Event,
    GroupResult,
    Report,
    Result,
    Reward,
    SandboxInfo,
    Snapshot,
    TestResult,
    Usage,
)
from ._rewards import RewardOptions
from ._sandbox import AsyncSandbox, Sandbox

__all__ = [
    "APIError",
    "Artifact",
    "AsyncClient",
    "AsyncFiles",
    "AsyncProcess",
    "AsyncSandbox",
    "Batch",
    "Blob",
    "Build",
    "Case",
    "CaseResult",
    "Checker",
    "Client",
    "Content",
    "Delivery",
    "DeliveryTry",
    "Display",
    "Event",
    "FileInfo",
    "Files",
    "Group",
    "GroupResult",
    "Image",
    "Job",
    "KilnError",
    "Limits",
    "Network",
    "Process",
    "ProcessEvent",
    "ProcessInfo",
    "ProcessOptions",
    "Report",
    "Result",
    "Reward",
    "RewardOptions",
    "Sandbox",
    "SandboxGoneError",
    "SandboxInfo",
    "Setup",
    "Snapshot",
    "TestResult",
    "UnreachableError",
    "UnscoredError",
    "Usage",
    "WaitTimeoutError",
    "Webhook",
]
