"""What the API's routes declare alike."""

from typing import Any

from fastapi import Depends
from fastapi.security import HTTPBearer

from ..schemas import Refusal

# This only puts the token into the schema. The application's gate checks it, before any route runs.
NEEDS_TOKEN = [Depends(HTTPBearer(auto_error=False, description="The watchdog's `api_token`."))]
REFUSALS: dict[int | str, dict[str, Any]] = {status: {"model": Refusal} for status in (401, 403, 404)}


def sends(media_type: str) -> dict[int | str, dict[str, Any]]:
    return {200: {"content": {media_type: {}}}}
