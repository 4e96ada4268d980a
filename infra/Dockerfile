FROM python:3.11-slim

RUN apt-get update \
    && apt-get install -y --no-install-recommends redis-server \
    && rm -rf /var/lib/apt/lists/*

COPY pyproject.toml README.md LICENSE /src/
COPY services /src/services
RUN pip install --no-cache-dir /src && rm -rf /src

# A new volume takes its owner from these folders.
RUN useradd --uid 10001 --user-group --no-create-home --home-dir /tmp pratique \
    && install -d -o pratique -g pratique -m 700 /var/lib/pratique /run/pratique

USER 10001:10001
ENV PRATIQUE_HOME=/var/lib/pratique
CMD ["pratique", "--help"]
