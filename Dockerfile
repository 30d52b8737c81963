FROM debian:bookworm-slim

# Debian drops old versions of a package, so a pin here would soon break the build.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install -y --no-install-recommends \
        bubblewrap ca-certificates python3 python3-venv tini \
    && rm -rf /var/lib/apt/lists/*

ENV PATH=/opt/onnx-medic/bin:$PATH \
    ONNX_MEDIC_DATA_DIR=/data \
    ONNX_MEDIC_CACHE_DIR=/opt/toolchains \
    UV_PYTHON_INSTALL_DIR=/opt/toolchains/python \
    UV_NO_CACHE=1

COPY . /src
RUN python3 -m venv /opt/onnx-medic \
    && pip install --no-cache-dir --constraint /src/constraints.txt /src \
    && useradd --uid 10001 --create-home medic \
    && install -d -o medic -g medic /data /opt/toolchains

USER 10001
WORKDIR /data
# Any other version installs itself when a log first names it.
ARG TOOLCHAINS="opencv@4.6.0 opencv openvino@2022.1 openvino myriad"
# hadolint ignore=SC2086
RUN onnx-medic toolchains install $TOOLCHAINS

VOLUME /data
EXPOSE 8000
HEALTHCHECK --start-period=30s CMD ["python3", "-c", "from http.client import HTTPConnection as C; c = C('127.0.0.1', 8000); c.request('GET', '/healthz'); assert c.getresponse().status == 200"]
ENTRYPOINT ["tini", "--", "onnx-medic"]
CMD ["serve", "--host", "0.0.0.0"]
