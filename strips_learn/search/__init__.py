"""IW(k), SIW, SIW_R and policy execution."""
