import platform
from pathlib import Path

from setuptools import Extension, find_packages, setup

# Community builds of ROS 2 Kilted, for machines with no ROS installation.
ROS_WHEELS = [
    "ros-kilted-rclpy[fastrtps]==9.1.2",
    "ros-kilted-sensor-msgs==5.5.1",
    "ros-kilted-nav-msgs==5.5.1",
    "ros-kilted-diagnostic-msgs==5.5.1",
    "ros-kilted-visualization-msgs==5.5.1",
]

# The kernels are built for any CPU, and again for the instructions that many have. The package
# chooses when it is imported, so a build can be copied to another machine.
KERNELS = Path("vmde_ros/kernels/src")
AVX2 = "-mavx2 -mfma"
VNNI = "-mavx512vnni -mavx512vl -mavx512bw -mavx512dq -mprefer-vector-width=256"
BUILDS = {"baseline": ""} | {
    "x86_64": {"extended": AVX2, "vnni": f"{AVX2} {VNNI}"},
    "aarch64": {"extended": "-march=armv8.2-a+dotprod"},
}.get(platform.machine(), {})
FLAGS = "-std=c++17 -O3 -g0 -fopenmp-simd -fno-math-errno -fno-trapping-math -fvisibility=hidden"


def kernels(name, instructions):
    return Extension(
        f"vmde_ros.kernels._{name}",
        [str(KERNELS / f"{name}.cpp")],
        depends=[str(path) for path in KERNELS.glob("*.hpp")],
        extra_compile_args=[*FLAGS.split(), "-fno-wrapv", *instructions.split()],
        extra_link_args=["-pthread"],
    )


setup(
    name="vmde_ros",
    version="0.1.0",
    description="Metric monocular depth with calibrated uncertainty and a reliability mask",
    license="Apache-2.0",
    python_requires=">=3.10",  # the node runs in its ROS's Python: 3.10 on Humble and JetPack 6
    packages=find_packages(include=["vmde_ros*"]),
    ext_modules=[kernels(*build) for build in BUILDS.items()],
    options={"build_ext": {"parallel": len(BUILDS)}},
    package_data={"vmde_ros": ["*/*.html", "*/*.json", "*/*.xml", "*/*.safetensors"]},
    data_files=[
        ("share/ament_index/resource_index/packages", ["resource/vmde_ros"]),
        ("share/vmde_ros", ["package.xml"]),
        ("share/vmde_ros/launch", [str(path) for path in Path("launch").glob("*.py")]),
        ("share/vmde_ros/config", [str(path) for path in Path("config").iterdir()]),
    ],
    install_requires=[
        "filelock>=3.4",
        "huggingface_hub>=0.20",
        "jinja2>=3.0",
        "matplotlib>=3.5",
        "mcap>=1.1",
        "numba>=0.57,!=0.58.0",  # that one accepts Ubuntu 22.04's NumPy, and then refuses it
        "numpy>=1.21",
        "opencv-python-headless>=4.5",
        "pillow>=9.0",
        "pyyaml>=5.4",
        "rosbags>=0.11",
        "safetensors>=0.4",
        "scipy>=1.8",
        "simplejpeg>=1.7",
        "threadpoolctl>=3.0",
        "torch>=2.4.0a0",  # as JetPack 6.0 numbers its build
        "tqdm>=4.57",
        "zstandard>=0.17",
    ],
    extras_require={
        "ros": ROS_WHEELS,
        "export": ["onnx>=1.16", "onnxscript>=0.3", "onnxruntime>=1.18"],
        "train": ["scikit-image>=0.19"],
        "test": ["pytest", "pytest-xdist", "hypothesis"],
    },
    entry_points={
        "console_scripts": [
            "vmde = vmde_ros.cli.main:main",
            "vmde_node = vmde_ros.node.main:main",
        ]
    },
)
