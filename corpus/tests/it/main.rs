mod curated;
