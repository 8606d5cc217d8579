"""The gates of `check`: may CI pass, and will a board load the build?"""
