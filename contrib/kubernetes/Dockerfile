# From the top of the tree: docker build -f contrib/kubernetes/Dockerfile -t perfjoule:2.0.0 .

FROM debian:12-slim AS build
COPY . /src
RUN /src/contrib/build-deb /packages

FROM debian:12-slim
COPY --from=build /packages /packages
# libprotobuf-c1 is write_prometheus's, and collectd-core does not depend on it.
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
        /packages/perfjoule_*.deb collectd-core libprotobuf-c1 \
    && rm -rf /packages /var/lib/apt/lists/*
COPY contrib/kubernetes/collectd.conf /etc/perfjoule/collectd.conf
COPY contrib/kubernetes/entrypoint /entrypoint
EXPOSE 9103 28283
ENTRYPOINT ["/entrypoint"]
