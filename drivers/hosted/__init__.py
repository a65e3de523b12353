"""The client of a host: builds, payments that cannot charge twice, polls and downloads."""
