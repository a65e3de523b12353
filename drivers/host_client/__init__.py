"""The client of a host: builds, payments that cannot charge twice, polls and downloads."""

from runtally.drivers.host_client._download import download, has_download
from runtally.drivers.host_client._host import Host, NoAnswer, what_happened
from runtally.drivers.host_client._payment import check_may_pay, pay_for_run
from runtally.drivers.host_client._polls import admissions_at, cancel, is_under_way, poll, wait
from runtally.drivers.host_client._quoting import ask_for_quote, check_saved, read_offer
from runtally.drivers.host_client._unknowns import (
    ImportedAdmission,
    import_files,
    record_outcome,
    resolve,
)
from runtally.drivers.host_client._upload import plan_upload, upload
