"""Questions asked of a Run: tables in, tables out. Nothing here changes the Run."""
