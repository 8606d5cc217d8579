"""TIDL's formats, parsed into frozen records. Private to tidl-logparse; imports neither pandas nor that package."""
