"""Made-up fleets, in today's layout. tests/data has files of the earlier ones."""

import h5py
import numpy as np
import pandas as pd

from gpumuster import Run, load

CASES = {
    "sum": {"bytes": 3 << 30, "memory_bound": 1, "seconds": 1.05e-3},
    "compute": {"operations": 10**12, "operation": "flop", "seconds": 1e-2},
    "transfer": {"bytes": 1 << 28, "metric": "total", "seconds": 5e-3},
    "startup": {"role": "latency", "metric": "context", "seconds": 0.1},
    "dot": {"role": "team", "metric": "wait", "seconds": 1e-3},
}
CASE = {
    "impl": "cuda",
    "dtype": "f32",
    "elements": 1024,
    "bytes": 0,
    "operations": 0,
    "operation": "",
    "memory_bound": 0,
    "metric": "device",
    "role": "work",
    "where": "gpu",
}


def write_tables(path, attrs, tables, samples):
    with h5py.File(path, "w") as file:
        file.attrs.update(attrs)
        file["samples/value"] = samples
        for name, table in tables.items():
            for column in table:
                values = table[column].to_numpy()
                text = h5py.string_dtype() if values.dtype == object else None
                file.create_dataset(f"{name}/{column}", data=values, dtype=text)


class Fleet:
    """Change `ranks`, `evidence` and `slowdown`, or add rows, and then call `write`."""

    def __init__(self, nodes=4, each=4, first_node=1, seed=0):
        self.random = np.random.default_rng(seed)
        count = nodes * each
        names = [f"n{first_node + rank // each}" for rank in range(count)]
        self.ranks = pd.DataFrame(
            {
                "rank": range(count),
                "node": names,
                "gpu_uuid": [f"GPU-{name}-{rank % each}" for rank, name in enumerate(names)],
                "pci_address": [f"0000:0{rank % each}:00.0" for rank in range(count)],
            }
        ).assign(
            gpu_model="A",
            status="ok",
            message="",
            shared=0,
            peak_bandwidth=3.35e12,
            driver="580.1",
            vbios="96.0",
            placement="near",
            pcie_max_width=16.0,
            unread="",
        )
        self.evidence = pd.DataFrame(
            {"rank": np.repeat(range(count), 3), "time": [1.0, 2.0, 3.0] * count}
        ).assign(
            case=0,
            temperature_c=60.0,
            throttle_reasons=4.0,
            pcie_width=16.0,
            other_processes=0.0,
            new_uncorrected_ecc=0.0,
        )
        self.cases = [{**CASE, "benchmark": name, **case} for name, case in CASES.items()]
        self.slowdown = pd.DataFrame(1.0, range(count), list(CASES))
        self.nodes = pd.DataFrame()
        self.extra_rows = []
        # For a rank, the factor on each of its samples of a sustained `compute`.
        self.series = {}
        self.series_length = 11
        self.attrs = {
            "format": "gpumuster",
            "format_version": 1,
            "complete": 1,
            "cuda_version": "13.0",
        }

    def sense(self, rank, **readings):
        for column, value in readings.items():
            self.evidence.loc[self.evidence["rank"] == rank, column] = value

    def kill_driver(self, node):
        on_node = self.ranks.node == node
        self.ranks.loc[on_node, ["gpu_uuid", "pci_address", "gpu_model"]] = ""
        self.ranks.loc[on_node, ["status", "message"]] = "failed", "CUDA error 802"
        self.slowdown = self.slowdown[~on_node]

    def add_links(self, slow_node):
        firsts = self.ranks.groupby("node", sort=False)["rank"].min()
        self.cases.append(
            {
                **CASE,
                "benchmark": "link",
                "role": "link",
                "where": "host",
                "metric": "one_way",
                "bytes": 1 << 22,
                "seconds": 2e-4,
            }
        )
        for place, (node, rank) in enumerate(firsts.items()):
            for round_ in (1, 2, 3):
                factor = 2 if slow_node in (node, firsts.index[place ^ round_]) else 1
                self.extra_rows.append(
                    (rank, len(self.cases) - 1, factor, {"partner": firsts.iloc[place ^ round_]})
                )

    def _sources(self, run):
        """All are read of a GPU that has readings, and none of another."""
        gpus = run.components[run.components.kind == "gpu"]
        is_read = gpus.name.isin(self.ranks.gpu_uuid[self.evidence["rank"]])
        rows = pd.DataFrame({"component": gpus.index, "time": np.where(is_read, 1.0, np.nan)})
        return rows.merge(pd.DataFrame({"source": ["ecc", "remapping", "xid-events"]}), how="cross")

    def write(self, path="r.h5"):
        plain = [
            (rank, case, factor, {})
            for case, name in enumerate(CASES)
            for rank, factor in self.slowdown[name].items()
        ]
        rows, samples, first_sample = [], [], 0
        for rank, case, factor, more in plain + self.extra_rows:
            shape = self.series.get(rank, 1) if case == 1 and not more else 1
            count = self.series_length if case == 1 else 11
            values = (
                self.cases[case]["seconds"] * factor * shape * self.random.normal(1, 0.002, count)
            )
            low, median, high = np.quantile(
                values, [0.1 if count == 11 else 0.46, 0.5, 0.9 if count == 11 else 0.54]
            )
            figures = {
                "median": median,
                "median_low": low,
                "median_high": high,
                "first_sample": first_sample,
                "sample_count": count,
            }
            first_sample += count
            rows.append(
                {
                    "rank": rank,
                    "case": case,
                    "status": "ok",
                    "attempt": 1,
                    "partner": -1,
                    **figures,
                    **more,
                }
            )
            samples.append(values)
        tables = {
            "ranks": self.ranks,
            "nodes": self.nodes,
            "cases": pd.DataFrame(self.cases).drop(columns="seconds"),
            "results": pd.DataFrame(rows),
            "evidence": self.evidence,
        }
        # It works out the components, the observations and what the cases declare.
        run = Run(dict(self.attrs), tables, None)
        tables = {**run.tables, "sources": self._sources(run)}
        write_tables(path, self.attrs, tables, np.concatenate(samples))
        return load(path)
