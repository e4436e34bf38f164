# Any Debian 12 or later will do.
ARG BASE=debian:12-slim

FROM ${BASE} AS build
RUN apt-get update \
 && apt-get install --yes --no-install-recommends ca-certificates patchelf python3
WORKDIR /src
COPY environment.yml ./
COPY tools/lib/toolchain.py tools/lib/package_index.py tools/lib/
# The cache keeps conda's packages here, and ccache's objects below.
RUN --mount=type=cache,id=plexus,target=/root/.cache \
    python3 -B tools/lib/toolchain.py build environment.yml
COPY . .
# The compiler's time stamp changes whenever it is installed.
RUN --mount=type=cache,id=plexus,target=/root/.cache \
    CCACHE_COMPILERCHECK=content tools/build \
 && python3 -B tools/image/bundle.py build/bin/plexus .toolchain/build /opt/plexus

FROM ${BASE}
RUN apt-get update \
 && apt-get install --yes --no-install-recommends ca-certificates \
 && apt-get clean \
 && rm -rf /var/lib/apt/lists/* \
 && groupadd --gid 10001 plexus \
 && useradd --uid 10001 --gid plexus --no-log-init --home-dir /models plexus \
 && install --directory --owner plexus --group plexus /models
COPY --from=build /opt/plexus /opt/plexus
COPY LICENSE /opt/plexus/
COPY demo/gemma4-digits /opt/plexus/demo/gemma4-digits
ENV PATH=/opt/plexus/bin:/usr/local/bin:/usr/bin:/bin \
    HF_HOME=/models/huggingface \
    PLEXUS_HOST=0.0.0.0 \
    TMPDIR=/tmp
# A number, so that Kubernetes can tell that it is not root.
USER 10001:10001
EXPOSE 8080
ENTRYPOINT ["plexus"]
CMD ["serve", "--model", "/opt/plexus/demo/gemma4-digits", "--piece-seconds", "6"]
