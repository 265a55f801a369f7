# Build from the repository's root: docker build -f deploy/Dockerfile -t viewtally .
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETARCH
RUN CGO_ENABLED=0 GOARCH=$TARGETARCH go build -trimpath -o /image/viewtally ./cmd/viewtally
# verify and import sort in /tmp. A new volume on /data takes this folder's owner.
RUN install -d -m 1777 /image/tmp && install -d -o 65532 -g 65532 /image/data

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /image/ /
# A number, so that Kubernetes can tell that it is not root.
USER 65532:65532
ENV PATH=/ VIEWTALLY_LISTEN=:8080 VIEWTALLY_ADMIN_LISTEN=:9090 VIEWTALLY_DATA_DIR=/data
VOLUME /data
EXPOSE 8080 9090
ENTRYPOINT ["/viewtally"]
CMD ["serve"]
