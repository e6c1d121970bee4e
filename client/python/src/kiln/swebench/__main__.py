"""The command line, whose flags are those of swebench.harness.run_evaluation where it has them."""

from __future__ import annotations

import argparse
import itertools
import sys
from pathlib import Path

from swebench.harness.constants import RUN_EVALUATION_LOG_DIR
from swebench.harness.reporting import make_run_report
from swebench.harness.run_evaluation import write_run_metadata

from .._client import Client
from .._errors import KilnError
from .._job import Job, Limits
from ._inputs import InputError, check_name, read_inputs
from ._instance import Instance
from ._run import Run


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m kiln.swebench",
        description="Run SWE-bench predictions on the kiln at KILN_URL, and write the official reports.",
        formatter_class=argparse.ArgumentDefaultsHelpFormatter,
    )
    parser.add_argument("-d", "--dataset_name", required=True, help="a .jsonl, .json or .parquet file, or a data set")
    parser.add_argument("-s", "--split", default="test", help="the split of a data set that has several")
    parser.add_argument("-p", "--predictions_path", required=True, help="a .jsonl or .json file, or gold")
    parser.add_argument("-id", "--run_id", required=True, help="names the run; give it again to resume")
    parser.add_argument("-i", "--instance_ids", nargs="+", help="run only these")
    parser.add_argument("-t", "--timeout", type=int, default=1800, help="seconds for each instance")
    parser.add_argument("--report_dir", default=".", help="where the summary goes")
    parser.add_argument("--cpus", type=float, default=1, help="for each instance")
    parser.add_argument("--memory_mb", type=int, default=4096, help="for each instance")
    parser.add_argument("--disk_mb", type=int, default=10240, help="for each instance")
    parser.add_argument("--no_network", action="store_true", help="deny the tests what the tenant may reach")
    return parser.parse_args()


def _settings(arguments: argparse.Namespace, client: Client) -> Job:
    limits = Limits(wall_seconds=arguments.timeout, pids=1024, output_bytes=64 << 20, total_output_bytes=128 << 20)
    limits |= Limits(cpus=arguments.cpus, memory_mb=arguments.memory_mb, disk_mb=arguments.disk_mb)
    network = None if arguments.no_network else client.network()
    return Job(limits=limits, network=network) if network else Job(limits=limits)


def _evaluate(arguments: argparse.Namespace, client: Client) -> None:
    run_id = check_name("--run_id", arguments.run_id)
    inputs = read_inputs(arguments.dataset_name, arguments.split, arguments.predictions_path, arguments.instance_ids)
    settings = _settings(arguments, client)
    patched = [id for id in inputs.rows if inputs.predictions.get(id, {}).get("model_patch")]
    instances = [Instance(inputs.rows[id], inputs.predictions[id], run_id, settings) for id in patched]
    pending = [instance for instance in instances if not instance.is_graded()]
    print(f"Running {len(pending)} instances; {len(instances) - len(pending)} are graded already.", file=sys.stderr)
    numbers = itertools.count(1)

    def report(id: str, outcome: str) -> None:
        printable = "".join(filter(str.isprintable, outcome))
        print(f"[{next(numbers)}/{len(pending)}] {id}: {printable}", file=sys.stderr)

    write_run_metadata(run_id, arguments.dataset_name, arguments.split, None)
    Run(client, Path(RUN_EVALUATION_LOG_DIR, run_id, "kiln-batches.json"), report).evaluate(pending)
    make_run_report(inputs.predictions, list(inputs.rows.values()), run_id, report_dir=arguments.report_dir)


def main() -> int:
    arguments = _parse_arguments()
    try:
        with Client() as client:
            _evaluate(arguments, client)
    except KeyboardInterrupt:
        print("The batch goes on. Run the same command to take it up again.", file=sys.stderr)
        return 130
    except (KilnError, InputError, OSError) as error:
        print(f"kiln: {error}", file=sys.stderr)
        return 1 if isinstance(error, KilnError) else 2
    return 0


if __name__ == "__main__":
    sys.exit(main())
