"""Files in an S3-compatible bucket, for workers that share no disk with the server."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, cast

import boto3
from boto3.exceptions import Boto3Error
from boto3.s3.transfer import TransferConfig
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from assistant.service.refusals import StorageDown
from diagnoses.errors import BadInput

log = logging.getLogger(__name__)

_PREFIX = "onnx-medic/files/"
_MISSING = ("404", "NoSuchKey", "NoSuchBucket")
_IMPATIENT = Config(read_timeout=5, retries={"mode": "standard", "total_max_attempts": 1})
_TRANSFER = TransferConfig(max_concurrency=4)


@contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except (ClientError, BotoCoreError, Boto3Error) as error:
        if isinstance(error, ClientError) and error.response["Error"]["Code"] in _MISSING:
            raise FileNotFoundError(str(error)) from error
        log.warning("S3: %s", error)
        raise StorageDown from error


class S3Storage:
    def __init__(self, bucket: str, endpoint_url: str | None) -> None:
        self._bucket = bucket
        if endpoint_url:
            # Without keys boto3 would ask the cloud's metadata address, which is only right for Amazon's S3.
            os.environ.setdefault("AWS_EC2_METADATA_DISABLED", "true")
        config = Config(
            connect_timeout=5,
            read_timeout=20,
            retries={"mode": "standard", "max_attempts": 2},
            s3={"addressing_style": "path" if endpoint_url else "auto"},
            # Many compatible servers reject the checksums that Amazon's SDK adds unasked.
            request_checksum_calculation="when_required",
            response_checksum_validation="when_required",
        )
        try:
            session = boto3.Session()
            self._client = session.client("s3", endpoint_url=endpoint_url, config=config)
            self._probe = session.client("s3", endpoint_url=endpoint_url, config=config.merge(_IMPATIENT))
            self._ensure_bucket(create=bool(endpoint_url))
        except (ClientError, BotoCoreError) as error:
            raise BadInput(
                f"Cannot use the bucket {bucket} ({error}). Check ONNX_MEDIC_S3_BUCKET, "
                "ONNX_MEDIC_S3_ENDPOINT_URL, AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY."
            ) from None

    def _ensure_bucket(self, *, create: bool) -> None:
        try:
            self._client.head_bucket(Bucket=self._bucket)
        except ClientError as error:
            if not create or error.response["Error"]["Code"] not in _MISSING:
                raise
            try:
                self._client.create_bucket(Bucket=self._bucket)
            except ClientError:
                # A worker that started at the same moment may have made it.
                self._client.head_bucket(Bucket=self._bucket)

    def put(self, sha256: str, source: Path) -> None:
        with _translated():
            self._client.upload_file(str(source), self._bucket, _PREFIX + sha256, Config=_TRANSFER)
        source.unlink()

    def fetch(self, sha256: str, destination: Path) -> None:
        with _translated(), destination.open("wb") as file:
            self._client.download_fileobj(self._bucket, _PREFIX + sha256, file, Config=_TRANSFER)

    def open(self, sha256: str) -> BinaryIO:
        with _translated():
            return cast(BinaryIO, self._client.get_object(Bucket=self._bucket, Key=_PREFIX + sha256)["Body"])

    def exists(self, sha256: str) -> bool:
        try:
            with _translated():
                self._client.head_object(Bucket=self._bucket, Key=_PREFIX + sha256)
        except FileNotFoundError:
            return False
        return True

    def is_reachable(self) -> bool:
        try:
            self._probe.head_bucket(Bucket=self._bucket)
        except ClientError as error:  # Some servers make a lost bucket again with the next file.
            return error.response["Error"]["Code"] in _MISSING
        except BotoCoreError:
            return False
        return True

    def delete(self, sha256: str) -> None:
        with _translated():
            self._client.delete_object(Bucket=self._bucket, Key=_PREFIX + sha256)

    def older_than(self, moment: float) -> Iterator[str]:
        with _translated():
            pages = self._client.get_paginator("list_objects_v2").paginate(
                Bucket=self._bucket, Prefix=_PREFIX
            )
            for page in pages:
                for item in page.get("Contents", []):
                    if item["LastModified"].timestamp() < moment:
                        yield item["Key"].removeprefix(_PREFIX)
