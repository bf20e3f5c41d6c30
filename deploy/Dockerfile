# From the repository's root: docker build -f deploy/Dockerfile -t npufuzz .
# Agents use the CANN that is mounted from their host, unless BASE is an image that has one.
ARG BASE=debian:bookworm-slim

# An old glibc, so that the binary runs on the distributions that CANN's images use.
FROM rust:1.95-bullseye AS build
WORKDIR /src
COPY . .
RUN cargo build --release --locked --package npufuzz

FROM ${BASE}
COPY --from=build /src/target/release/npufuzz /usr/local/bin/npufuzz
USER 1000:1000
EXPOSE 7470 7471
ENTRYPOINT ["npufuzz"]
CMD ["help"]
