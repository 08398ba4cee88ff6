FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH VERSION=dev
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH go build -trimpath -ldflags "-s -w -X main.version=$VERSION" -o gateway ./cmd/gateway
RUN mkdir /empty

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /usr/share/zoneinfo /usr/share/zoneinfo
COPY --from=build --chown=65532:65532 /empty /var/lib/gateway
COPY --from=build /src/gateway /gateway
USER 65532:65532
WORKDIR /var/lib/gateway
EXPOSE 8088 8089
ENTRYPOINT ["/gateway"]
CMD ["--config", "/etc/gateway/config.yaml"]
