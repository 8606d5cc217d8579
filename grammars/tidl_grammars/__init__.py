"""TIDL's text formats, parsed into frozen records. Private to tidl-logparse."""
