# `make image` and `make image-cuda` build this, from the repository's root.
ARG PYTHON_IMAGE=python:3.11-slim-bookworm

FROM ${PYTHON_IMAGE} AS base
# LightGBM needs libgomp. Debian keeps only a package's newest version, so it cannot be pinned.
# hadolint ignore=DL3008
RUN apt-get update \
 && apt-get install --yes --no-install-recommends libgomp1 \
 && rm -rf /var/lib/apt/lists/*
# numba keys its cache by CPU. With a named level, kernels built here serve on any such machine.
ARG CPU_LEVEL=x86-64-v3
ENV PATH=/opt/gridward/bin:$PATH \
    NUMBA_CPU_NAME=${CPU_LEVEL} \
    NUMBA_CPU_FEATURES=""

FROM base AS build
# cpu or cuda. PyPI's torch brings CUDA's libraries; the CPU build needs pip's options to find it.
ARG VARIANT=cpu
ARG TORCH_SOURCE=""
WORKDIR /source
COPY constraints.txt ./
# hadolint ignore=DL3013,SC2086
RUN python -m venv /opt/gridward \
 && /opt/gridward/bin/pip install --no-cache-dir --no-deps ${TORCH_SOURCE} -c constraints.txt torch
COPY pyproject.toml README.md ./
COPY shared shared
COPY services services
RUN pip install --no-cache-dir -c constraints.txt . \
 && python -c "import torch; assert bool(torch.version.cuda) == ('${VARIANT}' == 'cuda')" \
 && gridward compile \
 && chmod -R a+rX /opt/gridward

FROM base
# The links are for KubeRay, which may start a login shell and so lose PATH.
RUN useradd --uid 10001 --user-group --no-create-home --home-dir /tmp gridward \
 && install -d -o gridward -g gridward /var/lib/gridward \
 && ln -s /opt/gridward/bin/gridward /opt/gridward/bin/ray /usr/local/bin
COPY --from=build /opt/gridward /opt/gridward
# Only /tmp need be writable. The RAY_ lines keep every `ray` command silent and authenticated.
ENV HOME=/tmp \
    GRIDWARD_HOME=/tmp/gridward \
    XDG_CACHE_HOME=/tmp/cache \
    NUMBA_CACHE_DIR=/tmp/cache/numba \
    NUMBA_CACHE_LOCATOR_CLASSES=gridward.kernel_cache.Seeded \
    OMP_NUM_THREADS=1 \
    RAY_AUTH_MODE=token \
    RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER=0 \
    RAY_START_HOOK=gridward_services.runtime.local_ray.prepare_node
USER 10001:10001
WORKDIR /tmp
ENTRYPOINT ["gridward"]
CMD ["--help"]
