# From the root of the repository:
#
#   docker build -f deploy/Dockerfile -t smolder:0.1.0 .

FROM debian:12-slim AS build
WORKDIR /src
COPY mk/packages.sh mk/packages.txt mk/
RUN mk/packages.sh install libraries build deb
COPY . .
RUN make -j"$(nproc)" deb

FROM debian:12-slim
RUN --mount=from=build,source=/src/build,target=/build \
    apt-get update \
    && apt-get install -y --no-install-recommends /build/smolder_*.deb libdebuginfod1 \
    && rm -rf /var/lib/apt/lists/*
ENV XDG_CACHE_HOME=/var/cache/smolder
VOLUME /var/lib/smolder
EXPOSE 7717
ENTRYPOINT ["/usr/bin/smolder"]
CMD ["agent", "--listen", "0.0.0.0:7717"]
