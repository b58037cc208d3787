from pathlib import Path

from spack.package import conflicts, depends_on, extends, license, run_after, variant, version
from spack_repo.builtin.build_systems.cmake import CMakePackage
from spack_repo.builtin.build_systems.cuda import CudaPackage
from spack_repo.builtin.build_systems.python import PythonPipBuilder


class Gpumuster(CMakePackage, CudaPackage):
    """An MPI benchmark that finds the slow, wrong or dead parts of a GPU cluster."""

    # The checkout that holds this file.
    git = Path(__file__).resolve().parents[6].as_uri()

    license("Apache-2.0")
    version("main", branch="main")

    variant("cuda", default=True, description="Measure NVIDIA GPUs")
    variant("kokkos", default=True, description="Build the portable kernels")
    variant("nccl", default=True, when="+cuda", description="Run NCCL's collectives")
    variant("ucx", default=True, description="Drive each network port by itself")
    variant("libfabric", default=True, description="Drive EFA and Slingshot adapters")
    conflicts("~cuda ~kokkos", msg="gpumuster needs CUDA or Kokkos")
    conflicts("cuda_arch=none", when="+cuda", msg="give the GPUs' capability, as cuda_arch=90")

    depends_on("c", type="build")
    depends_on("cxx", type="build")
    depends_on("cmake@3.23:", type="build")
    depends_on("pkgconfig", type="build")
    depends_on("cli11@2:")
    depends_on("fmt@8:")
    depends_on("hdf5@1.10.5:")
    depends_on("hwloc@2:")
    depends_on("nlohmann-json@3.9:")
    depends_on("tomlplusplus@3:", type="build")
    depends_on("openmpi@4.1:")
    # Open MPI drops a UCX without threads, and then sends by TCP.
    depends_on("ucx@1.10: +thread_multiple +verbs", when="+ucx")
    depends_on("ucx +cuda", when="+ucx +cuda")
    # Its providers are the site's choice, as ^libfabric fabrics=efa or an external one of HPE's.
    depends_on("libfabric@1.14:", when="+libfabric")
    depends_on("cuda@12:13", when="+cuda")
    depends_on("kokkos@3.4:5", when="+kokkos")
    for capability in CudaPackage.cuda_arch_values:
        target = f"cuda_arch={capability}"
        depends_on(f"kokkos +cuda +wrapper {target}", when=f"+kokkos +cuda {target}")
        depends_on(f"nccl@2.14: {target}", when=f"+nccl {target}", type=("link", "run"))

    extends("python")
    depends_on("python@3.10:", type=("build", "run"))
    depends_on("py-tomli", when="^python@:3.10", type=("build", "run"))
    depends_on("py-pip", type="build")
    depends_on("py-hatchling@1.18:", type="build")
    for package in (
        "click@8.1:",
        "clustershell@1.9:",
        "h5py@3.7:",
        "jinja2@3.0:",
        "matplotlib@3.7:",
        "numpy@1.23:",
        "pandas@1.5:",
        "prometheus-client@0.14:",
        "tabulate@0.8.9:",
    ):
        depends_on(f"py-{package}", type=("build", "run"))

    def cmake_args(self) -> list[str]:
        arguments = [
            self.define_from_variant(f"GPUMUSTER_{name.upper()}", name)
            for name in ("cuda", "kokkos", "libfabric", "ucx")
        ]
        if self.spec.satisfies("+cuda"):
            capabilities = self.spec.variants["cuda_arch"].value
            arguments.append(self.define("CMAKE_CUDA_ARCHITECTURES", list(capabilities)))
        return arguments

    @run_after("install")
    def install_the_analysis_package(self) -> None:
        options = [*PythonPipBuilder.std_args(self), f"--prefix={self.prefix}"]
        self.spec["python"].command("-m", "pip", *options, f"{self.stage.source_path}/analysis")
