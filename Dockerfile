FROM node:22.14.0-bookworm-slim AS build
WORKDIR /app
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts
COPY tsconfig.json ./
COPY scripts scripts
COPY src src
COPY console console
RUN npm run build && npm prune --omit=dev --ignore-scripts

FROM node:22.14.0-bookworm-slim
# Temporal's client checks a server's certificate against the system's roots.
RUN apt-get update \
  && apt-get install --yes --no-install-recommends ca-certificates \
  && rm -rf /var/lib/apt/lists/* \
  && install --directory --owner=node --group=node /data
COPY --from=build /app /app
COPY bin /app/bin
RUN ln -s /app/bin/pollard.js /usr/local/bin/pollard
USER node
WORKDIR /data
VOLUME /data
ENTRYPOINT ["pollard"]
CMD ["worker"]
