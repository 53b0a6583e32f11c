"""The OMOP Common Data Model, 5.3 and 5.4, as three plain tables: visits, measurements and conditions."""
