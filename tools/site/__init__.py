"""`runtally view`: a read-only site over a journal. Its templates are in `tools/pages`."""

from runtally.tools.site._app import serve
from runtally.tools.site._subject import Subject
