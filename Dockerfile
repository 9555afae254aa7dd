FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
# On x86-64, .cargo/config.toml makes this a build for x86-64-v3.
RUN cargo build --release --locked --package tarn

FROM debian:bookworm-slim
# Object stores are reached over HTTPS.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates \
    && rm -rf /var/lib/apt/lists/*
RUN useradd --uid 10001 --user-group --no-create-home tarn \
    && install --directory --owner tarn --group tarn /lake /cache
COPY --from=build /src/target/release/tarn /usr/local/bin/tarn

USER 10001:10001
ENV TARN_LAKE=/lake TARN_CACHE_DIR=/cache TARN_LISTEN=0.0.0.0:5432
VOLUME ["/lake", "/cache"]
EXPOSE 5432
ENTRYPOINT ["tarn"]
CMD ["serve"]
