"""What an outsider can check: signatures, timestamps, and the records that they are put on."""

from runtally.drivers.proof._attesting import (
    SIGNATURE,
    TIMESTAMP,
    Attested,
    Attester,
    attested,
    beside,
    load_trust,
)
from runtally.drivers.proof._seals import (
    Seal,
    attest_later,
    attestations_of,
    keep_attestations,
    kept_statement,
    seal_of,
    seals,
    signed_streams,
)
from runtally.drivers.proof.check import Pack, Trust
