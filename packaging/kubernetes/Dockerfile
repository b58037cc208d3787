# Build it from the top of the checkout, once packaging/wheel/build.sh has left one wheel in dist/.
ARG base=debian:bookworm-slim
FROM $base

# The verbs libraries are for UCX and NCCL. The driver's come from the node.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends python3-venv openssh-client openssh-server \
        ibverbs-providers libibverbs1 librdmacm1 \
    && rm -rf /var/lib/apt/lists/* /etc/ssh/ssh_host_* \
    && useradd --create-home --uid 1000 gpumuster
RUN --mount=type=bind,source=dist,target=/wheel \
    python3 -m venv /opt/gpumuster \
    && /opt/gpumuster/bin/pip install --no-cache-dir /wheel/gpumuster-*.whl
COPY packaging/kubernetes/ssh_config packaging/kubernetes/sshd_config /etc/ssh/

# GKE puts the driver's libraries into that folder.
ENV PATH=/opt/gpumuster/bin:$PATH \
    LD_LIBRARY_PATH=/usr/local/nvidia/lib64 \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility
USER 1000
WORKDIR /home/gpumuster
CMD ["gpumuster", "check"]
