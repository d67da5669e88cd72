"""A store in an S3 bucket. Credentials and the endpoint come from the usual AWS variables and files."""

from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

from crawler.core.errors import UnavailableError, UsageError

try:
    import boto3
    from botocore.config import Config
    from botocore.exceptions import BotoCoreError, ClientError
except ImportError:
    raise UsageError("An s3:// store needs the s3 extra. Install it with: pip install 'boto3>=1.36'") from None

# A call must give up well within a lease. Checksums only where required, because other makers' S3 may lack them.
_CONFIG = Config(
    connect_timeout=4,
    read_timeout=8,
    retries={"mode": "standard", "total_max_attempts": 2},
    request_checksum_calculation="when_required",
    response_checksum_validation="when_required",
)
_AT_ONCE = 10  # The connections that botocore keeps.


class S3Store:
    def __init__(self, url: str) -> None:
        self._url = url.rstrip("/")
        self._bucket, _, prefix = self._url.removeprefix("s3://").partition("/")
        self._prefix = f"{prefix}/" if prefix else ""
        with self._translated("use"):
            self._client: Any = boto3.Session().client("s3", config=_CONFIG)

    def __str__(self) -> str:
        return self._url

    def put(self, name: str, data: bytes) -> None:
        with self._translated("write to"):
            self._client.put_object(Bucket=self._bucket, Key=self._prefix + name, Body=data)

    def create(self, name: str, data: bytes) -> bool:
        with self._translated("write to"):
            try:
                self._client.put_object(Bucket=self._bucket, Key=self._prefix + name, Body=data, IfNoneMatch="*")
            except ClientError as error:
                if error.response["Error"]["Code"] in ("PreconditionFailed", "ConditionalRequestConflict"):
                    return False
                if error.response["Error"]["Code"] != "NotImplemented":
                    raise
                # Another maker's S3 may lack conditions. Leases keep writers apart there, all but a frozen one.
                if self.get(name, 0, 1) is not None:
                    return False
                self.put(name, data)
        return True

    def get(self, name: str, start: int = 0, length: int | None = None) -> bytes | None:
        part = {"Range": f"bytes={start}-{start + length - 1}"} if length else {}
        with self._translated("read from"):
            try:
                return bytes(
                    self._client.get_object(Bucket=self._bucket, Key=self._prefix + name, **part)["Body"].read()
                )
            except ClientError as error:
                # A missing bucket is named by the write that follows, unless the server makes buckets as needed.
                if error.response["Error"]["Code"] in ("NoSuchKey", "NoSuchBucket"):
                    return None
                if error.response["Error"]["Code"] == "InvalidRange":  # As a file gives, when read past its end.
                    return b""
                raise

    def sizes(self, names: Collection[str]) -> dict[str, int]:
        with ThreadPoolExecutor(_AT_ONCE) as pool:
            return dict(zip(names, pool.map(self._size, names), strict=True))

    def _size(self, name: str) -> int:
        with self._translated("read from"):
            try:
                return int(self._client.head_object(Bucket=self._bucket, Key=self._prefix + name)["ContentLength"])
            except ClientError as error:
                if error.response["ResponseMetadata"]["HTTPStatusCode"] == 404:
                    return 0
                raise

    def names(self, folder: str) -> Iterator[str]:
        for page in self._pages(folder):
            yield from (each["Key"].removeprefix(self._prefix) for each in page.get("Contents", ()))

    def folders(self, folder: str) -> list[str]:
        found = (
            each["Prefix"] for page in self._pages(folder, Delimiter="/") for each in page.get("CommonPrefixes", ())
        )
        return sorted(prefix.rstrip("/").rpartition("/")[2] for prefix in found)

    def remove(self, name: str) -> None:
        with self._translated("delete from"):
            self._client.delete_object(Bucket=self._bucket, Key=self._prefix + name)

    def delete(self, folder: str) -> None:
        for page in self._pages(folder):
            if keys := [{"Key": each["Key"]} for each in page.get("Contents", ())]:
                with self._translated("delete from"):
                    answer = self._client.delete_objects(Bucket=self._bucket, Delete={"Objects": keys, "Quiet": True})
                for error in answer.get("Errors", ()):
                    raise UnavailableError(f"Cannot delete from the store {self}: {error['Message']}.")

    def _pages(self, folder: str, **options: str) -> Iterator[Any]:
        with self._translated("list"):
            listing = self._client.get_paginator("list_objects_v2")
            yield from listing.paginate(Bucket=self._bucket, Prefix=self._prefix + (folder and f"{folder}/"), **options)

    @contextmanager
    def _translated(self, action: str) -> Iterator[None]:
        try:
            yield
        except (BotoCoreError, ClientError, ValueError) as error:
            cause = " ".join(str(error).split()).rstrip(".")
            fix = "Check the bucket, AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and AWS_ENDPOINT_URL."
            raise UnavailableError(f"Cannot {action} the store {self}: {cause}. {fix}") from error
