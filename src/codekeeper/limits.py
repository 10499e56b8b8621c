"""This module has every fixed limit. Those that an operator can change are in `settings`."""

KIB = 1024
MIB = 1024 * KIB

# Answers
MIN_BUDGET_BYTES = 8_000
DEFAULT_BUDGET_BYTES = 256_000
MAX_BUDGET_BYTES = 500_000
SHORT_HASH_DIGITS = 16
SNIPPET_BYTES = 500
DEADLINE_SECONDS = 10.0

# Requests
BODY_BYTES = 32 * MIB
MESSAGE_TOKENS = 100_000
MESSAGE_DEPTH = 100
QUERY_CHARS = 1_000
CONTEXT_LINES = 10
EDIT_PAIRS = 50
BATCH_ITEMS = 20
UNDO_IDS = 100
BULK_FILES = 5_000
BULK_BYTES = 256 * MIB
BULK_SECONDS = 60.0
RETRY_KEY_SECONDS = 24 * 60 * 60
RUN_PAUSE_SECONDS = 30 * 60
# Work on more text than this leaves the event loop, and takes turns with other such work.
SMALL_TEXT_BYTES = 256 * KIB
LARGE_WRITES_AT_ONCE = 2
WRITES_PER_USER = 4

# Files
FILE_BYTES = 10 * MIB
ATTACHMENT_BYTES = 25 * MIB
VERSIONS = 2**31 - 1
REPO_FILE_BYTES = 32 * MIB
NAME_BYTES = 1_024
NAME_PART_BYTES = 255
DESCRIPTION_CHARS = 500
LANGUAGE_CHARS = 50
LABEL_CHARS = 80
TAGS = 20
TAG_CHARS = 50

# Markdown pages
PAGE_LINKS = 20_000
FRONT_MATTER_CHARS = 64 * KIB
CONDITIONS = 20

# Reading attachments
PICTURE_PIXELS = 120_000_000
# Models scale down a picture with a longer side.
PICTURE_SIDE = 1_568
PDF_PAGES = 5_000
DECODER_BYTES = 2_048 * MIB

# One request of a folder's sync. A larger file goes by itself.
SYNC_BATCH_FILES = 1_000
SYNC_BATCH_BYTES = 4 * MIB

# Notes
NOTE_CHARS = 20_000
NOTE_TITLE_CHARS = 80
NOTE_ANCHOR_CHARS = 256
NOTES_PER_TARGET = 200

# A backup of the original CodeKeeper, unpacked
BACKUP_BYTES = 2048 * MIB
BACKUP_METADATA_BYTES = 64 * MIB
BACKUP_ENTRIES = 100_000

# Repositories
SYNC_SECONDS = 30 * 60.0
PREPARE_SEARCH_SECONDS = 120.0
SYNC_RETRY_SECONDS = 5
TREE_ENTRIES = 2_000_000
REPO_PATH_CHARS = 4_096
PATCH_FILE_BYTES = 4 * MIB
COMMIT_FIELD_BYTES = 16 * KIB

# Hosting
PRIMER_BYTES = 24 * KIB
INSTRUCTIONS_BYTES = 16 * KIB
PROJECT_INSTRUCTIONS_BYTES = 4 * KIB
# A cursor keeps a place in the log of each, and has to fit in the smallest answer.
SHARING_OWNERS = 50
UPLOAD_SECONDS = 10 * 60
UPLOADS_PER_USER = 5
USAGE_DAYS = 90
NOTIFY_HOURS = 24

# OAuth
OAUTH_CODE_SECONDS = 5 * 60
ACCESS_TOKEN_SECONDS = 60 * 60
REFRESH_TOKEN_DAYS = 90
REFRESH_GRACE_SECONDS = 30
OAUTH_BODY_BYTES = 16 * KIB
OAUTH_URL_CHARS = 1_000
REDIRECT_URIS = 20
REGISTRATIONS_PER_ADDRESS = 60
UNUSED_CLIENTS = 1_000
UNUSED_CLIENT_DAYS = 7
IDLE_CLIENT_DAYS = 365
CLIENT_DOCUMENT_SECONDS = 5.0

# The web app
SESSION_SECONDS = 30 * 24 * 60 * 60
SIGN_IN_LINK_SECONDS = 15 * 60
MIN_PASSWORD_CHARS = 10
MAX_PASSWORD_CHARS = 1_000
PASSWORD_WINDOW_SECONDS = 15 * 60
PASSWORD_ATTEMPTS_PER_NAME = 10
PASSWORD_ATTEMPTS_PER_ADDRESS = 100
FORM_BYTES = 512 * KIB
FORM_FIELDS = 200
# Each takes two fields of a form.
CLASHES_ASKED = 80
# Longer than a write waits for its lock.
FORM_CLAIM_SECONDS = 60
# Each takes two of a form's fields.
CLASHES = 50
# For what a page only mentions: who wrote a clash, and what matches in the trash.
SIDE_SEARCH_SECONDS = 2.0
PAGE_ROWS = 50
PAGE_LINES = 1_000
PAGE_CHARS = 100_000
MARKDOWN_CHARS = 300_000
EDITOR_CHARS = 500_000
EDITOR_LINES = 10_000
HIGHLIGHT_SECONDS = 3.0

# The folders and repositories that one credential can be confined to.
CONFINEMENT_PLACES = 20

# One proposal: the files, notes and other records that it changes, and the size of their latest texts.
PROPOSAL_RECORDS = BULK_FILES
PROPOSAL_BYTES = 64 * MIB
REASON_CHARS = 1_000
# How long a proposer can still read of a decision.
DECISION_DAYS = 30

# The Telegram bot. Telegram's own limits are its library's constants.
CHAT_CODE_SECONDS = 15 * 60
POLLING_LEASE_SECONDS = 30
# An agent's writes are one burst until it pauses this long. One that never pauses is told of after the longer time.
BURST_PAUSE_SECONDS = 30
BURST_SECONDS = 5 * 60
# What may wait to be sent to one chat.
WAITING_REPLIES = 500
WAITING_REPLY_BYTES = 64 * MIB
