import io

import openpyxl


def workbook(**sheets):
    """Return an .xlsx file with these rows on the sheets of these names."""
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(buffer := io.BytesIO())
    return buffer.getvalue()
