"""python tests/tools/ratios.py FILE: each kernel's speed over its vendor baseline's, by length."""

import sys

import gpumuster
from gpumuster.text import count

run = gpumuster.load(sys.argv[1])
rows = run.results.join(run.cases, on="case").replace({"impl": {"cub": "base", "cublas": "base"}})
rows = rows.query("benchmark in ('sum', 'dot', 'scan') and status == 'ok'")
# A baseline's speed does not depend on the values, so widely spread ones are held against it too.
rows = rows.assign(impl=(rows.impl + " " + rows.variant).str.strip())
for metric in ("device", "total"):
    times = rows[rows.metric == metric].pivot_table(
        "median", ["benchmark", "dtype", "elements"], "impl"
    )
    ratios = times.drop(columns="base").rdiv(times.base, axis=0).melt(ignore_index=False).dropna()
    table = ratios.pivot_table("value", ["impl", "benchmark", "dtype"], "elements")
    print(f"by {metric}\n{table.rename(columns=count).round(3).to_string(na_rep='')}\n")
